"""Low-overhead calls to C functions, such as those of PDFium that are called per character."""

import ctypes
from typing import Any


def get_address(pointer: Any) -> int:
    """Return the address in a ctypes pointer or function pointer, or 0 for NULL."""
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def cast_function(function: Any, result_type: Any = ctypes.c_int, *argument_types: Any) -> Any:
    """Cast the C `function` to a new prototype whose calls do not release the GIL.

    Without `argument_types`, ctypes skips its argument checks, which cost more than a short call.
    """
    return ctypes.PYFUNCTYPE(result_type, *argument_types)(get_address(function))
