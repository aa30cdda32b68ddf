"""The figures as text, as Markdown and as a chart."""

import math
import os
import re
from pathlib import Path

from .measure import Figure

# Published by their authors, for RCCL on other machines; docs/performance.md has the sources.
PUBLISHED = [("Comgr, 212 MB of RCCL", 40.0), ("rocjitsu, 225 MB of RCCL", 174.0)]


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def cells(figure: Figure) -> list[str]:
    unit = "x" if figure.unit == "x" else f" {figure.unit}".rstrip()
    target = "".join(f"{sign} {limit:g}{unit}" for sign, limit in
                     ((">=", figure.at_least), ("<=", figure.at_most)) if limit is not None)
    value = "" if figure.value is None else number(figure.value) + unit
    return [figure.what, value, target, figure.verdict(), figure.detail]


def text(figure: Figure) -> str:
    return "  {:<54}{:>13}  {:<13}{:<7}{}".format(*cells(figure)).rstrip()


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"


def markdown(results: dict[str, list[Figure]]) -> str:
    lines = [f"Measured on {machine()}."]
    for title, figures in results.items():
        lines += ["", f"### {title}", ""]
        lines += ["| | Measured | Target | | From |", "|---|--:|---|---|---|"]
        lines += [f"| {' | '.join(cells(figure))} |" for figure in figures]
    return "\n".join(lines) + "\n"


def chart(times: list[tuple[str, float]]) -> str:
    """A dot for each time, on a logarithmic axis."""
    rows = [*times, *PUBLISHED]
    low = math.floor(math.log10(min(time for _, time in rows)))
    high = math.ceil(math.log10(max(time for _, time in rows)))
    left, right, top, step = 200, 690, 56, 28
    bottom = top + step * len(rows)

    def x(time: float) -> float:
        return round(left + (right - left) * (math.log10(time) - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 {bottom + 50}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#24292f">',
        "<title>Seconds for one large code object</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="16" y="28" font-size="15" font-weight="bold">'
        "Seconds for a 250 MB code object (logarithmic)</text>"]
    for power in range(low, high + 1):
        at = x(10 ** power)
        parts += [f'<path d="M{at} {top - 10}V{bottom - 8}" stroke="#d8dee4"/>',
                  f'<text x="{at}" y="{bottom + 8}" text-anchor="middle">{10 ** power:g}</text>']
    for index, (name, time) in enumerate(rows):
        y, ours = top + step * index + 4, name.startswith("restep")
        colour = "#0969da" if ours else "#57606a"
        fill = colour if index < len(times) else "#fff"
        parts += [
            f'<text x="{left - 12}" y="{y + 4}" text-anchor="end" '
            f'font-weight="{"bold" if ours else "normal"}">{name}</text>',
            f'<circle cx="{x(time)}" cy="{y}" r="5" fill="{fill}" stroke="{colour}" '
            'stroke-width="2"/>',
            f'<text x="{x(time) + 11:.1f}" y="{y + 4}">{number(time)} s</text>']
    parts.append(f'<text x="16" y="{bottom + 36}" font-size="12" fill="#57606a">Open dots are '
                 "their authors' published figures, from other machines and other inputs.</text>")
    return "\n".join([*parts, "</svg>\n"])


def write_docs(results: dict[str, list[Figure]], docs: Path) -> None:
    """Replace the figures in the manual, and its chart."""
    page = docs / "performance.md"
    start, end = "<!-- figures: make bench-docs writes these -->\n", "<!-- end of figures -->\n"
    before, _, rest = page.read_text().partition(start)
    page.write_text(before + start + markdown(results) + end + rest.partition(end)[2])
    times = [(figure.what.partition(": ")[2], figure.value) for figures in results.values()
             for figure in figures if figure.unit == "s" and figure.value is not None]
    (docs / "performance.svg").write_text(chart(times))
