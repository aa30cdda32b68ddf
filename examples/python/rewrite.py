#!/usr/bin/env python3
"""Rewrites a file for A0 through restep's C API.

usage: rewrite.py INPUT OUTPUT

librestep.so.0 must be on the library search path, such as LD_LIBRARY_PATH.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any


class Result(ctypes.Structure):
    _fields_ = [
        ("status", ctypes.c_int),
        ("message", ctypes.c_char_p),
        ("output", ctypes.c_void_p),
        ("output_size", ctypes.c_size_t),
        ("objects", ctypes.c_uint64),
        ("sites", ctypes.c_uint64),
        ("items", ctypes.c_void_p),
        ("item_count", ctypes.c_size_t),
        ("json", ctypes.c_char_p),
    ]


class RestepError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


library = ctypes.CDLL("librestep.so.0")
library.restep_rewrite.argtypes = [
    ctypes.c_char_p,
    ctypes.c_size_t,
    ctypes.c_void_p,
    ctypes.POINTER(ctypes.POINTER(Result)),
]
library.restep_free.argtypes = [ctypes.POINTER(Result)]
library.restep_free.restype = None


def rewrite(code: bytes) -> tuple[bytes, Any]:
    """Returns the code for A0, and the report of `restep rewrite --json`."""
    pointer = ctypes.POINTER(Result)()
    library.restep_rewrite(code, len(code), None, ctypes.byref(pointer))
    try:
        result = pointer.contents
        if result.status != 0:
            raise RestepError(result.status, result.message.decode())
        output = ctypes.c_char * result.output_size
        return output.from_address(result.output).raw, json.loads(result.json)
    finally:
        library.restep_free(pointer)


def main() -> int:
    if len(sys.argv) != 3:
        print(f"usage: {sys.argv[0]} INPUT OUTPUT", file=sys.stderr)
        return 2
    try:
        output, report = rewrite(Path(sys.argv[1]).read_bytes())
        Path(sys.argv[2]).write_bytes(output)
    except (OSError, RestepError) as error:
        print(error, file=sys.stderr)
        return error.status if isinstance(error, RestepError) else 2
    print(json.dumps(report, indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
