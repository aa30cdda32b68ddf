"""Compile the corpus's darktable and CLBlast sources with `restep build` and with clang alone.

Fails if a kernel has more scratch or fewer waves, or if a build takes too much processor time: over
three times clang's and half a second, or over 1.3 times where there was nothing to compare.
"""

import argparse
import json
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from restep_bench.measure import Command, cpu_seconds, run

CORPUS = Path(__file__).parent / "corpus"


@dataclass
class Source:
    name: str
    path: Path
    level: str
    flags: list[str]


def sources(work: Path, only: str) -> Iterator[Source]:
    """Follow the corpus's recipes up to the point where they would start clang."""
    sys.path.insert(0, str(CORPUS))
    corpus = __import__("corpuslib").Corpus(work)
    corpus.work.mkdir(parents=True, exist_ok=True)
    recipes = runpy.run_path(str(CORPUS / "build"))
    recipes["clblast"](corpus)
    recipes["darktable"](corpus)
    corpus.opencl = lambda _, path, flags: found.extend([path, *flags])
    for name, recipe in corpus.recipes.items():
        if only not in name or "-O0" in name:
            continue
        found: list[Any] = []
        recipe(Path(name))
        flags = ["-w", "-cl-std=CL1.2", "-fgnu89-inline", "-nogpulib", *found[1:]]
        flags = [str(flag) for flag in flags + corpus.device_libs(flags)]
        yield Source(name, found[0], next(flag for flag in flags if flag[:2] == "-O"), flags)


def kernels(restep: Path, path: Path) -> dict[str, tuple[int, int]]:
    """The scratch and waves of each."""
    [found] = json.loads(run([restep, "inspect", "--json", path]).stdout)["objects"]
    return {each["name"]: (each["scratch_bytes"], each["waves"]) for each in found["kernels"]}


def compare(source: Source, restep: Path, work: Path, gpu: str, rounds: int) -> bool:
    outputs = [work / "stock.co", work / "restep.co"]
    stock: Command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={gpu}", *source.flags,
                      source.path, "-o", outputs[0]]
    ours: Command = [restep, "build", source.path, "--gpu", gpu, source.level, "-o", outputs[1]]
    judged = run([*ours, "--explain", "--", *source.flags]).stdout.count(" is kept, with ")
    # The tighter limit needs the steadier figure.
    times = [(cpu_seconds(stock), cpu_seconds([*ours, "--", *source.flags]))
             for _ in range(rounds if judged else 3 * rounds)]
    stock_time, our_time = (min(pair[side] for pair in times) for side in (0, 1))
    before, after = (kernels(restep, output) for output in outputs)

    changed = [name for name in before if after[name] != before[name]]
    worse = [name for name in changed
             if after[name][0] > before[name][0] or after[name][1] < before[name][1]]
    slow = our_time > (3 * stock_time + 0.5 if judged else 1.3 * stock_time)
    print(f"{source.name:42} {len(before):7} {len(changed) - len(worse):6} {len(worse):5} "
          f"{judged:6} {stock_time:6.2f} {our_time:6.2f} {our_time / stock_time:5.2f}"
          f"{'  SLOW' if slow else ''}")
    for name in changed:
        print(f"  {'WORSE' if name in worse else 'better'}: {name}: "
              f"scratch {before[name][0]} -> {after[name][0]}, "
              f"waves {before[name][1]} -> {after[name][1]}", flush=True)
    return not worse and not slow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="where sources are unpacked")
    parser.add_argument("--gpu", default="gfx1250")
    parser.add_argument("--rounds", type=int, default=3, help="the best time counts")
    parser.add_argument("only", nargs="?", default="", help="part of the names to compile")
    args = parser.parse_args()
    print(f"{'FILE':42} KERNELS BETTER WORSE JUDGED  STOCK RESTEP RATIO")
    passed = [compare(source, args.build / "bin/restep", args.work, args.gpu, args.rounds)
              for source in sources(args.work, args.only)]
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
