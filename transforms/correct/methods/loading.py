"""Load a stored model of any method."""

from transforms.core.errors import UserError
from transforms.correct.changes.corrector import Corrector
from transforms.correct.methods.registry import METHODS, Method
from transforms.correct.models.leakage import attach_test_document_hashes
from transforms.correct.models.store import MANIFEST, fetch_model, read_method_name
from transforms.system import storage


def read_method(uri: storage.Location) -> Method:
    """Return the registry entry of the model at `uri`. Raise `UserError` if it is unknown."""
    name = read_method_name(uri)
    if name not in METHODS:
        raise UserError(
            f"{storage.join_uri(uri, MANIFEST)} names the method {name!r}; "
            f"supported methods are {', '.join(sorted(METHODS))}"
        )
    return METHODS[name]


def load_corrector(location: storage.Location) -> Corrector:
    """Load the corrector from the model directory `location`, a local path or a gs:// URI."""
    method = read_method(location)
    method.check_dependencies()
    directory = fetch_model(location)
    corrector = method.load(directory)
    attach_test_document_hashes(corrector, directory)
    return corrector
