"""What every group of benchmarks works with: the programs, and inputs made on first use."""

import hashlib
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .assembly import link
from .library import make_library
from .measure import Command, cpu_seconds
from .shapes import SHAPES, VERIFIER_SHAPES

HERE = Path(__file__).parent


@dataclass
class Bench:
    build: Path
    corpus: Path
    aiter: Path | None
    work: Path
    decoded: dict[Path, float] = field(default_factory=dict)

    @property
    def restep(self) -> Path:
        return self.build / "bin/restep"

    @property
    def output(self) -> Path:
        return self.work / "output"

    @property
    def mixed(self) -> Path:
        return self.corpus / "library-mixed.co"

    def rewrite(self, path: Path, jobs: int = 1, layout: str = "auto",
                checked: bool = False) -> Command:
        return [self.restep, "rewrite", path, "-o", self.output, "--jobs", str(jobs),
                "--layout", layout, *([] if checked else ["--no-verify"])]

    def copy(self, path: Path) -> Command:
        return ["cp", "-r", "--reflink=never", path, self.output]

    def decode(self, path: Path) -> Command:
        files = sorted(path.rglob("*.co")) if path.is_dir() else [path]
        return [self.build / "bench/decode_baseline", *files]

    def decode_seconds(self, path: Path) -> float:
        """The baseline for one object or a tree. In processor time, which load cannot inflate."""
        if path not in self.decoded:
            self.decoded[path] = cpu_seconds(self.decode(path))
        return self.decoded[path]

    def cached(self, name: str, recipe: str, make: Callable[[Path], None]) -> Path:
        """An input that is made again whenever the module `recipe` has changed."""
        path = self.work / "inputs" / name
        stamp = path.with_suffix(".stamp")
        sources = (HERE / recipe).read_bytes() + (HERE / "assembly.py").read_bytes()
        version = hashlib.sha256(sources).hexdigest()
        if not (path.exists() and stamp.exists() and stamp.read_text() == version):
            print(f"making {path}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            make(path)
            stamp.write_text(version)
        return path

    def library(self, megabytes: int, part: str = "library-mixed") -> Path:
        return self.cached(f"{part}-{megabytes}MB.co", "library.py",
                           lambda path: make_library(self.corpus / f"{part}.co", megabytes, path))

    def shape(self, name: str, tenths: int) -> Path:
        return self.cached(f"{name}-x{tenths}.co", "shapes.py",
                           lambda path: link([(SHAPES | VERIFIER_SHAPES)[name][1](tenths)], path))

    def tree(self, folder: Path) -> Path:
        """A fresh tree of the code objects below `folder`, and nothing else."""
        tree = self.work / "tree"
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        for path in folder.rglob("*.co"):
            shutil.copyfile(path, tree / "-".join(path.relative_to(folder).parts))
        return tree
