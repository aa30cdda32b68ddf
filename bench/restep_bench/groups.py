"""The benchmarks, in groups that can each run alone."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from .bench import Bench
from .loops import loops
from .measure import Command, Failed, Figure, clear, laps, peak_bytes, race, run
from .packages import LARGEST_MEMBER, make_install, make_wheel
from .shapes import SHAPES, VERIFIER_SHAPES

MIB = 1 << 20
Figures = Iterator[Figure]
# Each is linked into a library of its own, for code that is unlike that of the mixed one.
OTHER_LIBRARIES = ["darktable-basic-O0", "hashcat-m13400-pure-x1-O0", "rocprim-merge_sort-short-O0",
                   "darktable-basic-calls", "hashcat-m11600-pure-x1-calls", "darktable-basic-far"]


def duration(time: float) -> str:
    return f"{time:.2f} s" if time >= 1 else f"{time * 1000:.1f} ms"


def ratio(what: str, first: float, second: float, at_least: float | None = None,
          at_most: float | None = None) -> Figure:
    return Figure(what, first / second, "x", at_least, at_most,
                  f"{duration(first)} / {duration(second)}")


def memory(bench: Bench, what: str, path: Path, jobs: int, times: float | None,
           checked: bool = False) -> Figure:
    """The limit of the checked rewrite has room for LLVM's tables too."""
    peak = peak_bytes(bench.rewrite(path, jobs, checked=checked), bench.output) / MIB
    size, fixed = path.stat().st_size / MIB, 64 * checked
    return Figure(f"{what}: peak memory, {'checked' if checked else 'unchecked'}", peak, "MiB",
                  at_most=times and int(times * size + fixed), detail=f"{peak / size:.2f} x input")


def mixed(bench: Bench) -> Figures:
    """The 11 MB library"""
    path, decode = bench.mixed, bench.decode_seconds(bench.mixed)
    checked, one, two, copy, preserve = race(
        [bench.rewrite(path, checked=True), bench.rewrite(path), bench.rewrite(path, 2),
         bench.copy(path), bench.rewrite(path, layout="preserve")], bench.output, 15)
    yield ratio("11 MB: decode / checked", decode, checked, at_least=20)
    yield ratio("11 MB: decode / unchecked", decode, one, at_least=200)
    yield ratio("11 MB: decode / unchecked, preserve", decode, preserve, at_least=10)
    yield ratio("11 MB: unchecked, two jobs / cp", two, copy, at_most=3.5)
    yield memory(bench, "11 MB", path, 1, 4, checked=True)

    small = bench.corpus / "clblast-sgemm64-O3.co"
    ours, copy = race([bench.rewrite(small, checked=True), bench.copy(small)], bench.output, 50)
    yield Figure("9 KB: checked - cp", (ours - copy) * 1000, "ms", at_most=10,
                 detail=f"{duration(ours)} - {duration(copy)}")


def slowest(bench: Bench) -> Figures:
    """The slowest of all objects over 1 MB"""
    paths = [path for path in bench.corpus.glob("*.co") if path.stat().st_size > 1_000_000]
    paths += [bench.library(10, part) for part in OTHER_LIBRARIES]
    for name, target in (("checked", 20), ("unchecked", 100)):
        times = race([bench.rewrite(path, checked=name == "checked") for path in paths],
                     bench.output, 5)
        speeds = sorted((bench.decode_seconds(path) / time, path.stem)
                        for path, time in zip(paths, times))
        yield Figure(f"slowest of {len(paths)}: decode / {name}", speeds[0][0], at_least=target,
                     detail=speeds[0][1])
        yield Figure(f"median: decode / {name}", speeds[len(speeds) // 2][0])


def tree(bench: Bench) -> Figures:
    """Whole trees"""
    for name, folder in (("corpus", bench.corpus), ("AITER", bench.aiter)):
        if folder is None:
            continue
        path, decode, is_corpus = bench.tree(folder), bench.decode_seconds(folder), name == "corpus"
        checked, one, two = race([bench.rewrite(path, checked=True), bench.rewrite(path),
                                  bench.rewrite(path, 2)], bench.output, 5)
        yield ratio(f"{name}: decode / checked", decode, checked, at_least=None if is_corpus else 5)
        yield ratio(f"{name}: decode / unchecked", decode, one, at_least=40 if is_corpus else 25)
        yield ratio(f"{name}: one job / two jobs", one, two, at_least=1.5 if is_corpus else None)
        [verify] = race([verifying(bench, "verify", path)], bench.output, 2)
        yield ratio(f"{name}: decode / verify with proofs", decode, verify,
                    at_least=2 if is_corpus else None)


def verifying(bench: Bench, command: str, path: Path) -> Command:
    """Rewrite `path`, and return the command that compares the two."""
    rewritten = bench.work / f"rewritten-{path.name}"
    clear(rewritten)
    clear(bench.output)
    run(bench.rewrite(path, 2))
    bench.output.rename(rewritten)
    return [bench.restep, command, path, rewritten, "--jobs", "1"]


def serial_share(bench: Bench, path: Path) -> float:
    clear(bench.output)
    table = run([*bench.rewrite(path), "--time-stages"]).stderr
    return float(re.findall(r"serial share: (.*)%", table)[0])


def scale(bench: Bench) -> Figures:
    """Large libraries"""
    large, huge = bench.library(250), bench.library(750)
    decode = bench.decode_seconds(large)
    one, two, copy = race([bench.rewrite(large), bench.rewrite(large, 2), bench.copy(large)],
                          bench.output, 12)
    [checked] = race([bench.rewrite(large, checked=True)], bench.output, 3)
    for name, time in (("cp", copy), ("restep --no-verify", one), ("restep", checked),
                       ("LLVM, decoding only", decode)):
        yield Figure(f"250 MB: {name}", time, "s")
    yield ratio("250 MB: decode / checked", decode, checked, at_least=20)
    yield ratio("250 MB: decode / unchecked", decode, one, at_least=200)
    yield ratio("250 MB: unchecked, one job / two jobs", one, two, at_least=1.7)
    yield ratio("250 MB: unchecked, two jobs / cp", two, copy, at_most=3.5)
    yield Figure("250 MB: unchecked, serial share",
                 min(serial_share(bench, large) for _ in range(3)), "%", at_most=15)
    yield memory(bench, "250 MB", large, 2, 4, checked=True)
    yield memory(bench, "250 MB", large, 2, 1.4)
    two, copy = race([bench.rewrite(huge, 2), bench.copy(huge)], bench.output, 2)
    yield ratio("750 MB: unchecked, two jobs / cp", two, copy)
    yield memory(bench, "750 MB", huge, 2, 2.5)


def packages(bench: Bench) -> Figures:
    """Packages and installs"""
    source = bench.mixed
    wheel = bench.cached("demo-1-py3-none-any.whl", "packages.py",
                         lambda path: make_wheel(source, path))
    script = ('mkdir "$1" && cd "$1" && unzip -q "$0" && zip -qr ../output.zip .; '
              'status=$?; rm -f ../output.zip; exit $status')
    repack: Command = ["sh", "-c", script, wheel.resolve(), bench.output]
    ours, theirs = race([bench.rewrite(wheel, checked=True), repack], bench.output, 1)
    yield ratio("1 GB wheel: one job / unzip and zip", ours, theirs, at_most=1.5)
    peak = peak_bytes(bench.rewrite(wheel, checked=True), bench.output)
    yield Figure("1 GB wheel: peak memory", peak / MIB, "MiB", at_most=3 * LARGEST_MEMBER // MIB,
                 detail=f"its largest member has {LARGEST_MEMBER // MIB} MiB")

    install = bench.cached("install", "packages.py", lambda path: make_install(bench.corpus, path))
    run([bench.restep, "rewrite", install, "--in-place"])
    cat: Command = ["sh", "-c", 'find "$0" -type f -exec cat {} + > /dev/null', install]
    checks: list[Command] = [[bench.restep, "check", install, "--jobs", jobs] for jobs in "12"]
    one, two, theirs = race([*checks, cat], bench.output, 7)
    yield ratio("1 file in 100 with GPU code: check / cat", two, theirs, at_most=1.5)
    yield ratio("the same with one job", one, theirs)


def tenfold(bench: Bench, what: str, small: Path, large: Path,
            command: Callable[[Path], Command]) -> Figures:
    """Growth in time and memory, corrected for inputs that differ by not quite ten times."""
    correction = 10 * small.stat().st_size / large.stat().st_size
    try:
        commands = [command(path) for path in (large, small)]
        # Ten short runs meet as much of the machine's noise as one long one does.
        rounds = laps([commands[0], *[commands[1]] * 10], bench.output, 3)
        more, less = min(lap[0] for lap in rounds), min(sum(lap[1:]) / 10 for lap in rounds)
        peaks = [peak_bytes(each, bench.output) / MIB for each in commands]
    except Failed as error:
        yield Figure(what, None, detail=str(error))
        return
    yield Figure(what, max(more / less, peaks[0] / peaks[1]) * correction, at_most=12,
                 detail=f"{duration(more)} / {duration(less)}; {peaks[0]:.0f} / {peaks[1]:.0f} MiB")


def shapes(bench: Bench) -> Figures:
    """Ten times the input: the growth of time or of memory, whichever is greater"""
    pairs = [(title, bench.shape(name, 1), bench.shape(name, 10))
             for name, (title, _) in SHAPES.items()]
    for title, small, large in [*pairs, ("250 MB", bench.library(25), bench.library(250))]:
        for layout in ("relocate", "preserve"):
            yield from tenfold(bench, f"{title}, {layout}", small, large,
                               lambda path: bench.rewrite(path, 1, layout))
    for name, (title, _) in VERIFIER_SHAPES.items():
        for command in ("verify", "diff"):
            yield from tenfold(bench, f"{title}, {command}", bench.shape(name, 1),
                               bench.shape(name, 10), lambda path: verifying(bench, command, path))


def emulator(bench: Bench) -> Figures:
    """The emulator"""
    command = [bench.build / "bench/emulator_speed", bench.corpus]
    rate = max(float(run(command).stdout.split()[0]) for _ in range(3))
    yield Figure("CLBlast SGEMM: wave instructions a second", rate / 1e6, "million", at_least=5)


GROUPS: dict[str, Callable[[Bench], Figures]] = {
    group.__name__: group
    for group in (mixed, scale, slowest, tree, packages, shapes, emulator, loops)}
