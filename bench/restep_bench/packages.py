"""A large wheel, and an install in which few files have GPU code."""

import base64
import hashlib
import itertools
import random
import shutil
import zipfile
from pathlib import Path

LARGEST_MEMBER = 64 << 20
HOST_CODE = Path("/usr/lib/llvm-22/lib/libLLVM.so")


def make_wheel(library: Path, path: Path) -> None:
    """1 GB of members: a quarter are copies of `library`, and the rest is host code."""
    code, host = library.read_bytes(), HOST_CODE.read_bytes()[-LARGEST_MEMBER:]
    members = [code] * (250_000_000 // len(code)) + [host] * (800_000_000 // len(host))
    record = ""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for index, data in enumerate(members):
            wheel.writestr(f"demo/{index}.so", data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"demo/{index}.so,sha256={digest},{len(data)}\n"
        wheel.writestr("demo-1.dist-info/RECORD", record + "demo-1.dist-info/RECORD,,\n")


def make_install(corpus: Path, path: Path) -> None:
    """10,000 files. One in 100 is an object of the corpus, and the others are pieces of a host
    library, most of them small and a few large, as in `site-packages`."""
    shutil.rmtree(path, ignore_errors=True)
    host, chance = HOST_CODE.read_bytes(), random.Random(1)
    objects = itertools.cycle(sorted(corpus.glob("*.co")))
    for index in range(10_000):
        file = path / str(index // 25) / str(index)
        file.parent.mkdir(parents=True, exist_ok=True)
        size = min(int(chance.lognormvariate(9, 2.2)), len(host) // 2)
        start = chance.randrange(4096, len(host) - size)
        has_gpu_code = index % 100 == 0
        file.write_bytes(next(objects).read_bytes() if has_gpu_code else host[start:start + size])
