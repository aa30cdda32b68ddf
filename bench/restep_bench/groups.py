"""The benchmarks, in groups that can each run alone."""

from collections.abc import Callable, Iterator
from pathlib import Path

from .bench import Bench
from .loops import loops
from .measure import Failed, Figure, clear, laps, peak_bytes, race, run, seconds
from .packages import LARGEST_MEMBER, make_install, make_wheel
from .shapes import SHAPES

MIB = 1 << 20
Figures = Iterator[Figure]


def duration(time: float) -> str:
    return f"{time:.2f} s" if time >= 1 else f"{time * 1000:.1f} ms"


def ratio(what: str, first: float, second: float, at_least: float | None = None,
          at_most: float | None = None) -> Figure:
    return Figure(what, first / second, "x", at_least, at_most,
                  f"{duration(first)} / {duration(second)}")


def memory(bench: Bench, what: str, path: Path, jobs: int, limit: float) -> Figure:
    peak, size = peak_bytes(bench.rewrite(path, jobs), bench.output), path.stat().st_size
    return Figure(f"{what}: peak memory", peak / MIB, "MiB", at_most=int(limit * size / MIB) + 48,
                  detail=f"the limit is {limit:g} x {size / MIB:.0f} MiB + 48 MiB")


def objects(bench: Bench) -> Figures:
    """Single objects of the corpus"""
    by_size = sorted(bench.corpus.glob("*.co"), key=lambda path: path.stat().st_size)
    for name, path in (("largest object", by_size[-1]), ("mixed library", bench.mixed)):
        ours, copy = race([bench.rewrite(path), bench.copy(path)], bench.output, 15)
        yield ratio(f"{name}: decode / rewrite", bench.decode_seconds(path), ours, at_least=40)
        yield ratio(f"{name}: rewrite / cp", ours, copy)
        yield memory(bench, name, path, 1, 3)

    small = bench.corpus / "clblast-sgemm64-O3.co"
    ours, copy = race([bench.rewrite(small), bench.copy(small)], bench.output, 50)
    yield Figure("small object: rewrite - cp", (ours - copy) * 1000, "ms", at_most=10,
                 detail=f"{duration(ours)} - {duration(copy)}")
    [ours] = race([bench.rewrite(bench.mixed, layout="preserve")], bench.output, 5)
    yield ratio("mixed library: decode / preserve", bench.decode_seconds(bench.mixed), ours,
                at_least=10)


def tree(bench: Bench) -> Figures:
    """Whole trees"""
    for name, folder in (("corpus", bench.corpus), ("AITER", bench.aiter)):
        if folder is None:
            continue
        path, targeted = bench.tree(folder), name == "corpus"
        one, two = race([bench.rewrite(path, 1), bench.rewrite(path, 2)], bench.output, 7)
        yield ratio(f"{name}: decode / one job", bench.decode_seconds(folder), one,
                    at_least=40 if targeted else None)
        yield ratio(f"{name}: one job / two jobs", one, two, at_least=1.5 if targeted else None)


def verify(bench: Bench) -> Figures:
    """Verification"""
    for name, folder in (("corpus", bench.corpus), ("AITER", bench.aiter)):
        if folder is None:
            continue
        path = bench.tree(folder)
        clear(bench.output)
        run(bench.rewrite(path))
        ours = seconds([bench.restep, "verify", path, bench.output, "--jobs", "1"])
        yield ratio(f"{name}: verify / decode", ours, bench.decode_seconds(folder),
                    at_most=5 if name == "corpus" else None)


def scale(bench: Bench) -> Figures:
    """Large libraries"""
    small, large, huge = (bench.library(megabytes) for megabytes in (25, 250, 750))
    turn = [bench.rewrite(large, 1), bench.rewrite(large, 2), bench.copy(large)]
    decode, *others = race([bench.decode(small), *turn * 5], bench.output, 4)
    one, two, copy = (min(others[first::len(turn)]) for first in range(len(turn)))
    decode *= large.stat().st_size / small.stat().st_size
    for name, time in (("cp", copy), ("restep, two jobs", two), ("restep, one job", one),
                       ("LLVM, decoding only", decode)):
        yield Figure(f"250 MB: {name}", time, "s")
    yield ratio("250 MB: decode / one job", decode, one, at_least=100)
    yield ratio("250 MB: one job / two jobs", one, two, at_least=1.4)
    yield ratio("250 MB: two jobs / cp", two, copy, at_most=6)
    yield memory(bench, "250 MB", large, 2, 2.5)
    two, copy = race([bench.rewrite(huge, 2), bench.copy(huge)], bench.output, 2)
    yield ratio("750 MB: two jobs / cp", two, copy)
    yield memory(bench, "750 MB", huge, 2, 2.5)


def packages(bench: Bench) -> Figures:
    """Packages and installs"""
    source = bench.mixed
    wheel = bench.cached("demo-1-py3-none-any.whl", "packages.py",
                         lambda path: make_wheel(source, path))
    repack = ["sh", "-c", 'mkdir "$1" && cd "$1" && unzip -q "$0" && zip -qr ../output.zip .; '
              'status=$?; rm -f ../output.zip; exit $status', wheel.resolve(), bench.output]
    ours, theirs = race([bench.rewrite(wheel), repack], bench.output, 1)
    yield ratio("1 GB wheel: one job / unzip and zip", ours, theirs, at_most=1.5)
    peak = peak_bytes(bench.rewrite(wheel), bench.output)
    yield Figure("1 GB wheel: peak memory", peak / MIB, "MiB", at_most=3 * LARGEST_MEMBER // MIB,
                 detail=f"its largest member has {LARGEST_MEMBER // MIB} MiB")

    install = bench.cached("install", "packages.py", lambda path: make_install(bench.corpus, path))
    run([bench.restep, "rewrite", install, "--in-place"])
    cat = ["sh", "-c", 'find "$0" -type f -exec cat {} + > /dev/null', install]
    one, two, theirs = race([*([bench.restep, "check", install, "--jobs", jobs] for jobs in "12"),
                             cat], bench.output, 7)
    yield ratio("1 file in 100 with GPU code: check / cat", two, theirs, at_most=1.5)
    yield ratio("the same with one job", one, theirs)


def tenfold(bench: Bench, what: str, small: Path, large: Path, layout: str) -> Figures:
    """Growth in time and memory, corrected for inputs that differ by not quite ten times."""
    correction = 10 * small.stat().st_size / large.stat().st_size
    commands = [bench.rewrite(path, 1, layout) for path in (large, small)]
    # Ten short runs meet as much of the machine's noise as one long one does.
    rounds = laps([commands[0], *[commands[1]] * 10], bench.output, 5)
    more, less = min(lap[0] for lap in rounds), min(sum(lap[1:]) / 10 for lap in rounds)
    yield Figure(f"{what}: time", more / less * correction, at_most=12,
                 detail=f"{duration(more)} / {duration(less)}")
    more, less = (peak_bytes(command, bench.output) / MIB for command in commands)
    yield Figure(f"{what}: memory", more / less * correction, at_most=12,
                 detail=f"{more:.0f} MiB / {less:.0f} MiB")


def shapes(bench: Bench) -> Figures:
    """Ten times the input"""
    pairs = [(title, bench.shape(name, 1), bench.shape(name, 10))
             for name, (title, _) in SHAPES.items()]
    for title, small, large in [*pairs, ("250 MB", bench.library(25), bench.library(250))]:
        for layout in ("relocate", "preserve"):
            try:
                yield from tenfold(bench, f"{title}, {layout}", small, large, layout)
            except Failed as error:
                yield Figure(f"{title}, {layout}", None, detail=str(error))


def emulator(bench: Bench) -> Figures:
    """The emulator"""
    command = [bench.build / "bench/emulator_speed", bench.corpus]
    rate = max(float(run(command).stdout.split()[0]) for _ in range(3))
    yield Figure("CLBlast SGEMM: wave instructions a second", rate / 1e6, "million", at_least=5)


GROUPS: dict[str, Callable[[Bench], Figures]] = {
    group.__name__: group
    for group in (objects, tree, packages, scale, shapes, verify, emulator, loops)}
