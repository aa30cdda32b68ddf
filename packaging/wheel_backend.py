"""Builds restep's wheel: for pip (PEP 517), or from a finished build.

usage: wheel_backend.py BUILD OUTPUT_FOLDER

The wheel is the Python package with an installation of restep inside it. The package reaches the
library through ctypes, so one wheel serves every Python.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(restep VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
METADATA = f"""\
Metadata-Version: 2.1
Name: restep
Version: {VERSION}
Summary: Rewrites gfx1250 B0 code objects for the A0 stepping
License: MIT
Requires-Python: >=3.9
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

"""
# A wheel cannot hold links, so each of these is a file.
INSTALLED = ["bin/restep", "bin/restep-build", "lib/librestep.so.0", "lib/librestep_hook.so",
             "lib/restep/*.so*", "lib/restep/hook/libhsa_hotswap_rocjitsu.so"]


def contents(prefix: Path, tag: str) -> Iterator[tuple[str, Path | str]]:
    """Each member's name, with its file or its text."""
    package = ROOT / "src/frontends/python/restep"
    for path in sorted([*package.glob("*.py"), package / "py.typed"]):
        yield f"restep/{path.name}", path
    for pattern in INSTALLED:
        for path in sorted(prefix.glob(pattern)) if "*" in pattern else [prefix / pattern]:
            yield f"restep/native/{path.relative_to(prefix)}", path
    info = f"restep-{VERSION}.dist-info"
    for path in [*ROOT.glob("LICENSE"), ROOT / "packaging/NOTICES.md"]:
        yield f"{info}/{path.name}", path
    for path in sorted(ROOT.glob("packaging/licenses/*")):
        yield f"{info}/licenses/{path.name}", path
    yield f"{info}/METADATA", METADATA + (ROOT / "docs/python.md").read_text(encoding="utf-8")
    yield f"{info}/entry_points.txt", "[console_scripts]\nrestep = restep.__main__:main\n"
    yield f"{info}/WHEEL", (
        f"Wheel-Version: 1.0\nGenerator: restep\nRoot-Is-Purelib: false\nTag: {tag}\n")


def pack(build: Path, folder: Path) -> str:
    """Returns the wheel's name."""
    portable = re.search("^RESTEP_CONDA:.*=.", (build / "CMakeCache.txt").read_text(), re.M)
    tag = f"py3-none-{'manylinux_2_28' if portable else 'linux'}_{platform.machine()}"
    name = f"restep-{VERSION}-{tag}.whl"
    cmake = re.findall("^CMAKE_COMMAND:.*?=(.*)", (build / "CMakeCache.txt").read_text(), re.M)[0]
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run([cmake, "--install", build, "--prefix", prefix, "--strip", "--component",
                        "runtime"], check=True, stdout=subprocess.DEVNULL,
                       env={**os.environ, "DESTDIR": ""})
        with zipfile.ZipFile(folder / name, "w") as wheel:
            def add(member: str, data: bytes, mode: int) -> None:
                entry = zipfile.ZipInfo(member)  # Without a date, so that builds repeat.
                entry.external_attr = (0o100000 | mode) << 16
                wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)

            record = ""
            for member, source in contents(Path(prefix), tag):
                data = source.encode() if isinstance(source, str) else source.read_bytes()
                add(member, data, 0o755 if "/native/" in member else 0o644)
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
                record += f"{member},sha256={digest.decode()},{len(data)}\n"
            own = f"restep-{VERSION}.dist-info/RECORD"
            add(own, f"{record}{own},,\n".encode(), 0o644)
    return name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: str | None = None) -> str:
    # pip's isolation would hide their own modules from the tools that are written in Python.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run(["make", "-C", ROOT, "runtime", "BUILD=build/wheel"], check=True,
                   env=environment)
    return pack(ROOT / "build/wheel", Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory).resolve() / f"restep-{VERSION}.tar.gz"
    subprocess.run(["git", "-C", ROOT, "archive", f"--prefix=restep-{VERSION}/",
                    f"--add-virtual-file=restep-{VERSION}/PKG-INFO:{METADATA}", "-o", path, "HEAD"],
                   check=True)
    return path.name


if __name__ == "__main__":
    print(Path(sys.argv[2]) / pack(Path(sys.argv[1]), Path(sys.argv[2])))
