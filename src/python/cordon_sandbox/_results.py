from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, TypeVar

Message = dict[str, Any]
T = TypeVar("T")


def record(kind: type[T], message: Message) -> T:
    """A dataclass from those of a message's fields that it knows."""
    known: Any = kind
    return kind(**{field.name: message[field.name] for field in fields(known)})


@dataclass(frozen=True)
class Question:
    """An unlisted destination that waits for an answer."""

    host: str
    port: int


@dataclass(frozen=True)
class Refusal:
    """A refused destination. Port 0 is a name that was only looked up."""

    host: str
    port: int
    reason: str
    text: str


class Output(NamedTuple):
    """A piece of a command's output. A terminal's counts as stdout."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class ExecResult:
    exit_code: int
    """124 after a time-out, 126 or 127 if it couldn't start, 128 plus a signal's number."""
    stdout: str
    stderr: str
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool
    """Whether output past max_output_size was dropped."""
    timed_out: bool
    signal: int | None
    error: str | None
    """Why the program couldn't start, or why the sandbox killed it."""
    denied: tuple[Refusal, ...]
    """What the sandbox was refused while the command ran, whichever command asked."""
    duration: float
    """In seconds."""

    @property
    def success(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True)
class FileEntry:
    name: str
    type: Literal["file", "directory", "link", "other"]
    size: int
    mode: int
    """Permissions."""
    modified: int
    """In seconds since 1970."""


@dataclass(frozen=True)
class Change:
    path: str
    """From the top of the workspace."""
    change: Literal["added", "modified", "deleted"]
    type: Literal["file", "directory", "link"]
    size: int
    protected: bool
    """The host may run this file later, so apply holds it back unless told otherwise."""
    conflict: bool
    """The host's copy has changed too."""


@dataclass(frozen=True)
class Diff:
    changes: list[Change]
    patch: str
    patch_bytes: bytes
    """For `git apply`: a file's text need not be UTF-8."""
    complete: bool
    """False if the patch only names a file, as it does a very large one."""


@dataclass(frozen=True)
class Applied:
    applied: list[Change]
    held: list[Change]
    """Protected files, which stay in the draft."""
