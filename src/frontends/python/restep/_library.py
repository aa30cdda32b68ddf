"""restep/restep.h in ctypes, which releases the GIL for each call."""

import ctypes
import functools
from ctypes import POINTER, Structure, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

LIBRARIES = Path(__file__).resolve().parent / "native/lib"

OK, FINDING, BAD_INPUT, REFUSED, OUT_OF_MEMORY = range(5)
LAYOUTS = {"auto": 0, "relocate": 1, "preserve": 2}
E5M3_READINGS = {"magnitude": 0, "clamp": 1}
STEPPINGS = {"b0": 0, "a0": 1}
LIST_SITES, CAUTIOUS, NO_VERIFY, STRICT, FOLLOW_LINKS = 1, 2, 4, 8, 16
ALL_CORES = 2**32 - 1
VALUE, BUFFER, CONST_BUFFER, INTEGER, FLOAT = range(5)


class Options(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("layout", c_uint32),
        ("e5m3", c_uint32),
        ("jobs", c_uint32),
        ("flags", c_uint32),
        ("enable", c_char_p),
        ("excludes", POINTER(c_char_p)),
        ("keep_originals", c_char_p),
    ]


class Item(Structure):
    _fields_ = [
        ("kind", c_int),
        ("location", c_char_p),
        ("function", c_char_p),
        ("offset", c_uint64),
        ("rule", c_char_p),
        ("count", c_uint64),
        ("text", c_char_p),
        ("path", c_char_p),
    ]


class Result(Structure):
    _fields_ = [
        ("status", c_int),
        ("message", c_char_p),
        ("output", c_void_p),
        ("output_size", c_size_t),
        ("objects", c_uint64),
        ("sites", c_uint64),
        ("items", POINTER(POINTER(Item))),
        ("item_count", c_size_t),
        ("json", c_char_p),
        ("steps", c_uint64),
    ]


class Argument(Structure):
    _fields_ = [("kind", c_uint32), ("data", c_void_p), ("size", c_size_t)]


class Launch(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("kernel", c_char_p),
        ("arguments", POINTER(Argument)),
        ("argument_count", c_size_t),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("cluster", c_uint32 * 3),
        ("lds_bytes", c_uint32),
        ("stepping", c_uint32),
        ("e5m3", c_uint32),
        ("max_steps", c_uint64),
        ("object", c_uint64),
    ]


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(LIBRARIES / "librestep.so.0"))
    data: list[Any] = [c_void_p, c_size_t]
    rest: list[Any] = [POINTER(Options), POINTER(POINTER(Result))]
    loaded.restep_check.argtypes = loaded.restep_rewrite.argtypes = [*data, *rest]
    loaded.restep_verify.argtypes = [*data, *data, *rest]
    loaded.restep_check_path.argtypes = [c_char_p, *rest]
    loaded.restep_rewrite_path.argtypes = [c_char_p, c_char_p, *rest]
    loaded.restep_verify_path.argtypes = [c_char_p, c_char_p, *rest]
    loaded.restep_run.argtypes = [*data, POINTER(Launch), POINTER(POINTER(Result))]
    loaded.restep_free.argtypes = [POINTER(Result)]
    loaded.restep_free.restype = None
    loaded.restep_version.restype = c_char_p
    return loaded


def version() -> str:
    return bytes(library().restep_version()).decode()


def hook_path() -> Path:
    """The library that rewrites code as ROCr loads it, for HSA_TOOLS_LIB."""
    return LIBRARIES / "librestep_hook.so"
