"""Measure restep against its speed and memory targets."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import report
from .bench import Bench
from .groups import GROUPS
from .measure import Failed, Figure


def measure(bench: Bench, name: str) -> list[Figure]:
    figures = []
    try:
        for figure in GROUPS[name](bench):
            figures.append(figure)
            print(report.text(figure), flush=True)
    except (Failed, OSError, subprocess.CalledProcessError) as error:
        figures.append(Figure(f"the rest of {name}", None, detail=str(error)))
        print(report.text(figures[-1]), flush=True)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(prog="restep_bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of: {' '.join(GROUPS)}")
    parser.add_argument("--build", type=Path, required=True, help="restep's build folder")
    parser.add_argument("--corpus", type=Path, required=True, help="made by bench/corpus/build")
    parser.add_argument("--aiter", type=Path, help="a folder with AITER's gfx1250 kernels")
    parser.add_argument("--work", type=Path, required=True, help="for generated inputs: 6 GB")
    parser.add_argument("--docs", type=Path, help="write the figures to the manual in this folder")
    options = parser.parse_args()
    bench = Bench(options.build.resolve(), options.corpus, options.aiter, options.work)
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group {unknown.pop()}: choose from {', '.join(GROUPS)}")
    if options.docs and options.groups:
        parser.error("the manual needs every group")
    if not bench.mixed.exists():
        parser.error(f"{bench.corpus} does not hold the corpus")
    bench.work.mkdir(parents=True, exist_ok=True)

    print(f'On {report.machine()}. "decode" only decodes each instruction with LLVM, which is\n'
          "Comgr's first step. Neither Comgr nor rocjitsu was built or run for this.")
    results = {}
    for name in options.groups or GROUPS:
        title = GROUPS[name].__doc__ or name
        print(f"\n{title} ({name})", flush=True)
        results[title] = measure(bench, name)
    verdicts = [figure.verdict() for figures in results.values() for figure in figures]
    print(f"\n{verdicts.count('pass')} targets met, {verdicts.count('MISS')} missed, "
          f"{verdicts.count('FAILED')} could not be measured")
    if options.docs:
        report.write_docs(results, options.docs)
    return 1 if "FAILED" in verdicts else 0


sys.exit(main())
