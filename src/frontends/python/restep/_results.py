"""What the functions return and raise."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any


class Kind(enum.Enum):
    SITES = 0
    """What A0 would get wrong in the input."""
    FAILURE = 1
    """Why the input is malformed or refused, or why a kernel stopped."""
    DIFFERENCE = 2
    UNDECIDED = 3
    UNEXAMINED = 4
    """Something that may hold GPU code, and was not looked into."""
    WARNING = 5


@dataclass(frozen=True)
class Item:
    """One line of a report. A string that does not apply is empty."""

    kind: Kind
    path: str
    location: str
    """The containers around the code object, outermost first."""
    function: str
    offset: int
    rule: str
    count: int
    text: str


@dataclass(frozen=True)
class File:
    path: str
    verdict: str
    """The `verdict` or `outcome` of the JSON report, such as "needs-rewrite" or "rewritten"."""
    sites_by_rule: dict[str, int]


@dataclass(frozen=True)
class Report:
    status: int
    """The exit status of the same command."""
    message: str
    objects: int = 0
    """How many gfx1250 code objects the input has."""
    sites: int = 0
    """How many of their instructions need a fix."""
    files: tuple[File, ...] = field(default=(), repr=False)
    items: tuple[Item, ...] = field(default=(), repr=False)
    output: bytes = field(default=b"", repr=False)
    """The rewritten bytes, unless they went to a file."""
    json: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def safe(self) -> bool:
        """Whether the status is 0 and nothing was left unexamined."""
        return self.ok and all(item.kind is not Kind.UNEXAMINED for item in self.items)


@dataclass(frozen=True)
class Run:
    steps: int
    """Wave instructions, over the whole grid."""


class Error(Exception):
    """`report` has the details, and for a folder also the files that did not fail."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return self.report.message


class BadInputError(Error, ValueError):
    """A bad argument, or a file that is unreadable or malformed."""


class RefusedError(Error):
    """The input cannot be rewritten safely, or the question cannot be decided."""


class DifferenceError(Error):
    """The verifier found that a rewrite's output differs from its input, so it was not written."""


class KernelFault(Error):
    """The kernel faulted, hung, or did something that the stepping gets wrong."""


class InternalError(Error):
    """A bug in restep."""
