"""The functions. They translate arguments and results, and leave all else to the library."""

from __future__ import annotations

import contextlib
import ctypes
import json
import operator
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Literal, Union

from . import _library as c
from ._library import library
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

Path = Union[str, "os.PathLike[str]"]
Source = Union[Path, bytes, bytearray, memoryview]
Extent = Union[int, Sequence[int]]
Names = Union[str, Sequence[str]]
E5m3 = Literal["magnitude", "clamp"]


def check(source: Source, *, sites: bool = False, cautious: bool = False, strict: bool = False,
          follow_links: bool = False, enable: Names = (), exclude: Names = (),
          jobs: int | None = None) -> Report:
    """Is it safe on A0? Code that needs rewriting is an answer, and raises nothing."""
    flags = (c.LIST_SITES * sites | c.CAUTIOUS * cautious | c.STRICT * strict
             | c.FOLLOW_LINKS * follow_links)
    options = _options(flags, enable, exclude, jobs)
    if _is_path(source):
        return _call(None, library().restep_check_path, _encoded(source), options)[0]
    return _call(None, library().restep_check, *_contents(source), options)[0]


def rewrite(source: Source, output: Path | None = None, *, in_place: bool = False,
            keep_originals: Path | None = None,
            layout: Literal["auto", "relocate", "preserve"] = "auto", e5m3: E5m3 = "magnitude",
            cautious: bool = False, verify: bool = True, strict: bool = False,
            follow_links: bool = False, enable: Names = (), exclude: Names = (),
            jobs: int | None = None) -> Report:
    """Makes it safe on A0. Without `output` or `in_place`, the result is the report's `output`."""
    flags = (c.CAUTIOUS * cautious | c.NO_VERIFY * (not verify) | c.STRICT * strict
             | c.FOLLOW_LINKS * follow_links)
    options = _options(flags, enable, exclude, jobs, e5m3)
    options.layout = _choice("layout", layout, c.LAYOUTS)
    if keep_originals is not None:
        options.keep_originals = _encoded(keep_originals)
    if in_place and (output is not None or not _is_path(source)):
        raise _bad_input("in_place needs a path to rewrite, and no output")
    if _is_path(source) and (in_place or output is not None):
        target = None if output is None else _encoded(output)
        return _call(DifferenceError, library().restep_rewrite_path, _encoded(source), target,
                     options)[0]
    report = _call(DifferenceError, library().restep_rewrite, *_contents(source), options)[0]
    if output is not None:
        with _opened(output, "wb") as file:
            file.write(report.output)
    return report


def verify(original: Source, rewritten: Source, *, e5m3: E5m3 = "magnitude", exclude: Names = (),
           jobs: int | None = None) -> Report:
    """Does `rewritten` on A0 do what `original` does on B0? A difference raises nothing."""
    options = _options(0, (), exclude, jobs, e5m3)
    if _is_path(original) and _is_path(rewritten):
        return _call(None, library().restep_verify_path, _encoded(original), _encoded(rewritten),
                     options)[0]
    return _call(None, library().restep_verify, *_contents(original), *_contents(rewritten),
                 options)[0]


def run(source: Source, kernel: str, *arguments: object, grid: Extent = 1, block: Extent = 32,
        cluster: Extent | None = None, lds: int = 0, stepping: Literal["a0", "b0"] = "b0",
        e5m3: E5m3 = "magnitude", max_steps: int = 10**9, object: int | None = None) -> Run:
    """Runs a kernel on the emulator. Arrays change in place, and only if it reaches its end."""
    held = [_argument(number, value) for number, value in enumerate(arguments, 1)]
    launch = c.Launch(
        size=ctypes.sizeof(c.Launch),
        kernel=_encoded(kernel),
        arguments=(c.Argument * len(held))(*(
            c.Argument(kind, ctypes.addressof(data), len(data)) for kind, data in held)),
        argument_count=len(held),
        grid=_extent("grid", grid),
        block=_extent("block", block),
        cluster=(0, 0, 0) if cluster is None else _extent("cluster", cluster),
        lds_bytes=_number("lds", lds, 0),
        stepping=_choice("stepping", stepping, c.STEPPINGS),
        e5m3=_choice("e5m3", e5m3, c.E5M3_READINGS),
        max_steps=_number("max_steps", max_steps, 1, 64),
        object=0 if object is None else _number("object", object, 1),
    )
    return Run(_call(KernelFault, library().restep_run, *_contents(source), launch)[1])


def _bad_input(message: str) -> BadInputError:
    return BadInputError(Report(c.BAD_INPUT, message))


def _is_path(source: object) -> bool:
    return isinstance(source, (str, os.PathLike))


def _encoded(text: Any) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise _bad_input(f"{text!r} has a null character")
    return encoded


@contextlib.contextmanager
def _opened(path: Path, mode: str) -> Iterator[IO[bytes]]:
    try:
        with open(_encoded(path), mode) as file:
            yield file
    except OSError as error:
        raise _bad_input(f"{os.fspath(path)}: {error.strerror}") from error


def _contents(source: Any) -> tuple[bytes, int]:
    if _is_path(source):
        with _opened(source, "rb") as file:
            source = file.read()
    data = source if isinstance(source, bytes) else memoryview(source).tobytes()
    return data, len(data)


def _choice(name: str, word: str, choices: dict[str, int]) -> int:
    if str(word).lower() not in choices:
        raise _bad_input(f"{name} is {word!r}, and not one of {', '.join(choices)}")
    return choices[word.lower()]


def _number(name: str, value: Any, least: int, bits: int = 32) -> int:
    """ctypes would cut off what does not fit."""
    number = operator.index(value)
    if not least <= number < 1 << bits:
        raise _bad_input(f"{name} is {number}, and not from {least} to {(1 << bits) - 1}")
    return number


def _extent(name: str, extent: Any) -> tuple[int, ...]:
    sizes = list(extent) if hasattr(extent, "__len__") else [extent]
    if not 1 <= len(sizes) <= 3:
        raise _bad_input(f"{name} takes one, two or three sizes")
    return tuple(_number(name, size, 1) for size in [*sizes, 1, 1][:3])


def _options(flags: int, enable: Names, exclude: Names, jobs: int | None,
             e5m3: str = "magnitude") -> c.Options:
    def listed(names: Names) -> list[bytes]:
        return [_encoded(name) for name in ([names] if isinstance(names, str) else names)]

    patterns = listed(exclude)
    return c.Options(
        size=ctypes.sizeof(c.Options),
        e5m3=_choice("e5m3", e5m3, c.E5M3_READINGS),
        jobs=c.ALL_CORES if jobs is None else _number("jobs", jobs, 1),
        flags=flags,
        enable=b",".join(listed(enable)),
        excludes=(ctypes.c_char_p * (len(patterns) + 1))(*patterns),
    )


def _argument(number: int, value: Any) -> tuple[int, ctypes.Array[ctypes.c_char]]:
    """The kind of an argument, and its bytes. Those of a writable array are the array's own."""
    def copied(kind: int, data: bytes) -> tuple[int, ctypes.Array[ctypes.c_char]]:
        return kind, (ctypes.c_char * len(data)).from_buffer_copy(data)

    try:
        view = memoryview(value)
    except (TypeError, ValueError, BufferError):
        if isinstance(value, float):
            return copied(c.FLOAT, struct.pack("d", value))
        if value is None or isinstance(value, int):
            whole = value or 0
            return copied(c.INTEGER, whole.to_bytes(whole.bit_length() // 8 + 1, "little",
                                                    signed=True))
        raise _bad_input(f"argument {number} is a {type(value).__name__}, which is neither a number"
                         " nor an array in this process's memory") from None
    if "O" in view.format.split(":")[::2] or view.format.startswith((">", "!")):
        raise _bad_input(f"argument {number} holds Python objects or big-endian numbers")
    if view.ndim == 0:
        return copied(c.VALUE, view.tobytes())
    if not view.c_contiguous:
        raise _bad_input(f"argument {number} is not contiguous in C order")
    if view.readonly:
        return copied(c.CONST_BUFFER, view.tobytes())
    return c.BUFFER, (ctypes.c_char * view.nbytes).from_buffer(view)


def _call(on_finding: type[Error] | None, function: Callable[..., int],
          *arguments: object) -> tuple[Report, int]:
    """Returns the report, and the steps of a run."""
    pointer = ctypes.POINTER(c.Result)()
    try:
        function(*arguments, ctypes.byref(pointer))
        report, steps = _report(pointer.contents), pointer.contents.steps
    finally:
        library().restep_free(pointer)
    if report.status == c.OUT_OF_MEMORY:
        raise MemoryError(report.message)
    errors = {c.OK: None, c.FINDING: on_finding, c.BAD_INPUT: BadInputError,
              c.REFUSED: RefusedError}
    if error := errors.get(report.status, InternalError):
        raise error(report)
    return report, steps


def _report(result: c.Result) -> Report:
    document = json.loads(result.json or "{}")
    text = os.fsdecode
    items = (pointer.contents for pointer in result.items[:result.item_count])
    return Report(
        result.status, text(result.message), result.objects, result.sites,
        tuple(File(file["path"], file.get("verdict") or file["outcome"],
                   file.get("sites_by_rule", {})) for file in document.get("files", [])),
        tuple(Item(Kind(item.kind), text(item.path), text(item.location), text(item.function),
                   item.offset, text(item.rule), item.count, text(item.text)) for item in items),
        (ctypes.c_char * result.output_size).from_address(result.output or 0).raw,
        document,
    )
