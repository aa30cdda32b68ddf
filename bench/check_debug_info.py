"""Rewrite every object that has debug information, and hold the result against LLVM's tools.

Fails if llvm-dwarfdump finds anything new, if a section was dropped, or if llvm-symbolizer gives
any word of kept or generated code another file, line or inline stack than its origin had.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from restep_bench.assembly import LLVM, tool
from restep_bench.measure import run


def debug_sections(path: Path) -> set[str]:
    return set(re.findall(r"\] (\.debug_\w+)", tool("llvm-readelf", "--sections", "--wide", path)))


def complaints(path: Path) -> int:
    done = subprocess.run([LLVM / "llvm-dwarfdump", "--verify", path], text=True, check=False,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return len(re.findall("^(?:error|warning): ", done.stdout, re.MULTILINE))


def stacks(path: Path, addresses: list[int]) -> list[str]:
    text = tool("llvm-symbolizer", f"--obj={path}", "--functions=short",
                text="".join(f"{address}\n" for address in addresses))
    # Code without a source is spelled one way outside every unit, and another inside one.
    return text.replace("<unknown>:0:0", "??:0:0").split("\n\n")


def address_pairs(path: Path, address_map: Any) -> Iterator[tuple[int, int]]:
    """An old and a new address for each word that stands for part of a function."""
    functions = re.findall(r"(\w{16}) +(\w+) FUNC ", tool("llvm-readelf", "-s", "--wide", path))
    words = {int(start, 16) + at for start, size in functions for at in range(0, int(size, 0), 4)}
    if not address_map["ranges"]:
        reused = {piece["new"] + at for piece in address_map["trampolines"]
                  for at in range(0, piece["new_size"], 4)}
        yield from ((word, word) for word in sorted(words - reused))
    for piece in address_map["ranges"] + address_map["trampolines"]:
        for at in range(0, piece["new_size"], 4):
            old = piece["old"] + (at if piece["kept"] else 0)
            if old in words:
                yield old, piece["new"] + at


def check(restep: Path, path: Path, layout: str, work: Path) -> bool:
    output, map_file = work / "output", work / "map.json"
    run([restep, "rewrite", path, "-o", output, "--layout", layout, "--address-map", map_file])
    objects = json.loads(map_file.read_text())["files"][0]["objects"]
    pairs = list(address_pairs(path, objects[0] if objects else {"ranges": [], "trampolines": []}))
    before, after = (stacks(file, [pair[side] for pair in pairs])
                     for side, file in enumerate((path, output)))
    wrong = sum(old != new for old, new in zip(before, after, strict=True))
    new = complaints(output) - complaints(path)
    dropped = len(debug_sections(path) - debug_sections(output))
    print(f"{path.name[-44:]:44} {layout:9} {len(pairs):8} {wrong:6} {new:10} {dropped:7}",
          flush=True)
    return wrong == 0 and new <= 0 and dropped == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("restep", type=Path)
    parser.add_argument("objects", type=Path, nargs="+", help="linked code objects")
    options = parser.parse_args()
    print(f"{'OBJECT':44} LAYOUT       WORDS  WRONG COMPLAINTS DROPPED")
    with tempfile.TemporaryDirectory() as work:
        passed = [check(options.restep, path, layout, Path(work))
                  for path in options.objects if ".debug_info" in debug_sections(path)
                  for layout in ("relocate", "preserve")]
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
