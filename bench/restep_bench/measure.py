"""Running commands, and what was measured."""

import resource
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class Failed(Exception):
    """A command under measurement did not succeed."""


@dataclass
class Figure:
    """One line of the report. Without a target, it is there for information."""

    what: str
    value: float | None
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    def verdict(self) -> str:
        if self.value is None:
            return "FAILED"
        if self.at_least is not None:
            return "pass" if self.value >= self.at_least else "MISS"
        if self.at_most is not None:
            return "pass" if self.value <= self.at_most else "MISS"
        return ""


def run(command: Command) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        lines = (done.stderr or done.stdout).strip().splitlines() or [""]
        raise Failed(f"{Path(command[0]).name} exited with {done.returncode}: {lines[-1][-200:]}")
    return done


def clear(output: Path) -> None:
    """Remove an earlier output, so that its pages are neither written back nor reused."""
    run(["rm", "-rf", output])


def seconds(command: Command) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def cpu_seconds(command: Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def laps(commands: Sequence[Command], output: Path, rounds: int) -> list[list[float]]:
    """Each round's time for each command. They take turns, so that all meet the same machine."""
    def timed(command: Command) -> float:
        clear(output)
        return seconds(command)

    times = [[timed(command) for command in commands] for _ in range(rounds)]
    clear(output)
    return times


def race(commands: Sequence[Command], output: Path, rounds: int) -> list[float]:
    """The best time of each command."""
    return [min(times) for times in zip(*laps(commands, output, rounds))]


def peak_bytes(command: Command, output: Path) -> int:
    """Peak resident memory, mapped files included. A child of Python would inherit its peak."""
    clear(output)
    kibibytes = int(run(["time", "-f", "%M", *command]).stderr.split()[-1])
    clear(output)
    return kibibytes * 1024
