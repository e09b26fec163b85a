"""Render a change log as a self-contained HTML page."""

from typing import Any

from more_itertools import longest_common_prefix, roundrobin

from transforms.correct.changes.change import make_change_key
from transforms.correct.changes.decisions import FORMAT_VERSION
from transforms.correct.review.crops import crop_changes
from transforms.correct.review.groups import GroupedLog
from transforms.system.html_templates import render_template

# The first examples of the most frequent groups have priority for crops.
_LEADING_GROUPS, _LEADING_EXAMPLES = 200, 5


def render_review(log: GroupedLog, title: str, image_directory: str | None = None) -> bytes:
    """Return the review page. `image_directory` is searched for scans."""
    leading = (group.examples[:_LEADING_EXAMPLES] for group in log.groups[:_LEADING_GROUPS])
    order = [*roundrobin(log.sample, roundrobin(*leading))]
    order += [index for group in log.groups for index in group.examples[:_LEADING_EXAMPLES]]
    crops = crop_changes(log.entries, [*order, *log.entries], image_directory)

    files: dict[str, int] = {}
    changes: dict[int, list[Any]] = {}
    for index, entry in log.entries.items():
        position = files.setdefault(entry.file, len(files)), entry.page, entry.line, entry.start
        texts = entry.left, entry.before, entry.after, entry.right
        changes[index] = [*position, *texts, entry.confidence, crops.get(index, ())]
    sampled = ((index, log.entries[index]) for index in log.sample)
    data = {
        "formatVersion": FORMAT_VERSION,
        "digest": log.digest,
        "logPath": log.path,
        "total": log.change_count,
        "files": _pair_uris_with_relative_paths([*files]),
        "changes": changes,
        "groups": [(*group.key, group.count, group.examples) for group in log.groups],
        "sample": [
            (*make_change_key(entry.before, entry.after), index) for index, entry in sampled
        ],
    }
    listed_count = sum(group.count for group in log.groups)
    return render_template(
        __package__, "review.html", title=title, data=data, log=log, listed_count=listed_count
    )


def _pair_uris_with_relative_paths(uris: list[str]) -> list[tuple[str, str]]:
    """Pair each URI with its path relative to the common parent directory."""
    prefix_length = "".join(longest_common_prefix(uris)).rfind("/") + 1
    return [(uri, uri[prefix_length:]) for uri in uris]
