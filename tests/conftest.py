import os

from hypothesis import settings

# Google's and Amazon's libraries otherwise probe the cloud metadata address.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests run Tesseract and OpenCV in this process, with the thread limits of a worker process.
os.environ["OMP_THREAD_LIMIT"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
# Tests must not use the developer's AWS credentials.
for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

pytest_plugins = ["tests.browsers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """List the Beam runners whose tests were skipped in pytest's terminal summary."""
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    if skip_reasons := sorted(reason for reason in reasons if " was NOT tried" in reason):
        terminalreporter.section("runners that were not tested", yellow=True)
        for reason in skip_reasons:
            terminalreporter.line(reason.removeprefix("Skipped: "))
