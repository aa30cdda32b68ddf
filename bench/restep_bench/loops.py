"""What rewriting adds to loops, from `restep cost`."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from .bench import Bench
from .measure import Figure, clear, run

Record = dict[str, Any]


def objects_of(bench: Bench, folder: Path) -> list[Record]:
    tree = bench.tree(folder)
    # It is linked from the others, whose loops would count twice.
    (tree / bench.mixed.name).unlink(missing_ok=True)
    clear(bench.output)
    run(bench.rewrite(tree, 2, "relocate"))
    report = json.loads(run([bench.restep, "cost", tree, bench.output, "--json"]).stdout)
    return [each | {"path": file["path"]} for file in report["files"] for each in file["objects"]]


def excess(loop: Record) -> float:
    return float(loop["modelled_cycles"]["rewritten"] / loop["modelled_cycles"]["a0_least"])


def innermost(code_object: Record) -> list[Record]:
    return [loop for loop in code_object["loops"] if loop["innermost"]]


def count(what: str, objects: list[Record], key: str, at_most: int) -> Figure:
    total = sum(loop[key] for each in objects for loop in innermost(each))
    return Figure(what, total, "", at_most=at_most)


def loops(bench: Bench) -> Iterator[Figure]:
    """Loops after relocate: counts in innermost ones, and modelled cycles"""
    corpus = objects_of(bench, bench.corpus)
    yield count("corpus: added s_wait_dscnt 0", corpus, "lds_waits_added", 0)
    yield count("corpus: clauses lost", corpus, "lost_clauses", 150)
    worst = max((each for each in corpus if each["loops"]), key=lambda it: excess(it["loops"][0]))
    yield Figure("corpus: worst loop / A0's least", excess(worst["loops"][0]), at_most=1.3,
                 detail=Path(worst["path"]).name)
    if bench.aiter is None:
        return
    aiter = objects_of(bench, bench.aiter)
    yield count("AITER: added full waits", aiter, "full_waits_added", 400)
    yield count("AITER: added instructions", aiter, "instructions_added", 3800)
    hottest = [max(inner, key=lambda loop: (loop["wmmas"], loop["modelled_cycles"]["b0"]))
               for each in aiter if (inner := innermost(each))]
    yield Figure("AITER: hottest loops / A0's least", geometric_mean(map(excess, hottest)),
                 at_most=1.04, detail=f"geometric mean of {len(hottest)}")
