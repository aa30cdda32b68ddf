"""Makes GPU code that was compiled for the B0 stepping of gfx1250 right on A0.

    report = restep.check("site-packages/aiter")
    restep.rewrite("gemm.co", "gemm.a0.co")
    restep.run("gemm.a0.co", "gemm", a, b, c, grid=4, block=128, stepping="a0")

A `str` or a path object names a file or a folder, and anything like `bytes` is a file's contents.
Other threads run while a function works.
"""

from ._calls import Source, check, rewrite, run, verify
from ._library import hook_path, version
from ._results import (
    BadInputError,
    DifferenceError,
    Error,
    File,
    InternalError,
    Item,
    KernelFault,
    Kind,
    RefusedError,
    Report,
    Run,
)

__version__ = version()
__all__ = [
    "BadInputError",
    "DifferenceError",
    "Error",
    "File",
    "InternalError",
    "Item",
    "KernelFault",
    "Kind",
    "RefusedError",
    "Report",
    "Run",
    "Source",
    "check",
    "hook_path",
    "rewrite",
    "run",
    "verify",
]
