"""A sandbox's options, and their flags. What they mean is for cordon to decide."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import _checks as checks
from ._connection import Text
from ._results import Question

OnAsk = Callable[[Question], bool | Awaitable[bool]]

_FLAGS = {
    "workspace": "--workspace",
    "draft": "--draft",
    "home": "--home",
    "readable_paths": "--ro",
    "writable_paths": "--rw",
    "blocked_paths": "--hide",
    "allowed_commands": "--exec",
    "network": "--net",
    "allowed_hosts": "--allow",
    "allowed_private_hosts": "--allow-private",
    "denied_hosts": "--deny",
    "secrets": "--secret",
    "publish": "--publish",
    "ask_timeout": "--ask-timeout",
    "pass_env": "--env",
    "memory": "--memory",
    "cpus": "--cpus",
    "pids": "--pids",
    "timeout": "--timeout",
    "idle_timeout": "--idle-timeout",
    "profile": "--profile",
    "ceiling": "--ceiling",
}


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """Each is a flag of `cordon start`. Times are in seconds."""

    name: str = ""
    """For connect() and the `cordon` commands. Random by default."""
    detached: bool = False
    """Outlive this process."""
    cwd: Text | None = None
    """The workspace; the current directory by default."""
    workspace: Literal["rw", "ro", "review", "discard", "none"] | None = None
    draft: str | None = None
    """The draft that takes the workspace's changes. Implies workspace="review"."""
    home: str | None = None
    """The name of a private home that is kept between sandboxes."""
    readable_paths: Sequence[Text] = ()
    writable_paths: Sequence[Text] = ()
    blocked_paths: Sequence[Text] = ()
    allowed_commands: Sequence[Text] | None = None
    """The only programs that can start."""

    network: Literal["allowlist", "public", "none", "host"] | None = None
    allowed_hosts: Sequence[str] = ()
    allowed_private_hosts: Sequence[str] = ()
    denied_hosts: Sequence[str] = ()
    secrets: Sequence[str] = ()
    """NAME@RULE: a placeholder inside, and the value of your variable NAME in those requests."""
    secret_values: Mapping[str, str] | None = None
    """Values for `secrets`, in place of your own variables."""
    publish: Sequence[int | str] = ()
    on_ask: OnAsk | None = None
    """Decides on each unlisted destination. Anything but True, an exception too, refuses it."""
    ask_timeout: float | None = None

    env: Mapping[str, str] | None = None
    pass_env: Sequence[str] = ()
    """Names of your variables to pass in."""
    memory: int | str | None = None
    """Bytes, or a size such as "512m"."""
    cpus: float | None = None
    pids: int | None = None
    best_effort_limits: bool = False
    """Where there is no cgroup to enforce a limit, use weaker means instead of failing."""
    timeout: float | None = None
    """Ends the whole sandbox."""
    idle_timeout: float | None = None
    """Ends the sandbox once it has run no command for this long."""
    profile: Text | Sequence[Text] = ()
    ceiling: Text | None = None
    flags: Sequence[str] = ()
    """Any other flags of `cordon start`."""


def each(value: object) -> list[str]:
    """A lone string is one value, and not a sequence of letters."""
    if value is None:
        return []
    values = [value] if isinstance(value, str | bytes) or not isinstance(value, Iterable) else value
    return [os.fsdecode(it) if isinstance(it, bytes | os.PathLike) else str(it) for it in values]


def check_on_ask(on_ask: OnAsk | None) -> None:
    checks.check("on_ask", on_ask, on_ask is None or callable(on_ask), "a function")


def _check(settings: Settings) -> None:
    checks.flag("detached", settings.detached)
    checks.flag("best_effort_limits", settings.best_effort_limits)
    check_on_ask(settings.on_ask)
    for name, given in ("env", settings.env), ("secret_values", settings.secret_values):
        checks.check(name, given, isinstance(given, Mapping | None), "a mapping")
    if settings.allowed_commands is not None and not settings.allowed_commands:
        raise ValueError("allowed_commands is empty; name a program, or leave it out")
    named = [secret.partition("@")[0] for secret in each(settings.secrets)]
    for name in settings.secret_values or ():
        # A profile or a flag may name a secret too.
        if name not in named and not (settings.profile or settings.flags):
            raise ValueError(f"secret_values[{name!r}] is unused; add {name}@HOST to secrets")


def flags_of(settings: Settings, binary: Path) -> Iterator[str]:
    _check(settings)
    for name, flag in _FLAGS.items():
        value = getattr(settings, name)
        if name.endswith("timeout") and value is not None:
            value = f"{checks.milliseconds(value, name) or 0}ms"
        yield from (f"{flag}={one}" for one in each(value))
    if settings.best_effort_limits:
        yield "--limits=best-effort"
    if settings.on_ask:
        yield "--ask"
    if settings.cwd is not None:
        yield from ("-C", os.fspath(settings.cwd))

    # In the workspace's venv, one sandbox could replace the binary that confines the next.
    cwd = Path(settings.cwd or ".")
    writable = [cwd / os.path.expanduser(path) for path in each(settings.writable_paths)]
    shared = [] if settings.workspace == "none" else [cwd]
    if any(binary.is_relative_to(os.path.realpath(path)) for path in shared + writable):
        yield f"--ro={binary}"
    yield from each(settings.flags)


def reworded(message: str) -> str:
    """cordon's lines, with the names of options in place of its flags."""
    names = {flag: name for name, flag in _FLAGS.items()}
    message = re.sub(r"(?m)^cordon: ", "", message).strip()
    message = message.replace("--limits best-effort", "best_effort_limits")
    message = message.replace("work in -C ", "work in cwd ")
    message = message.replace("add --ask", "add on_ask")
    message = message.replace("use sh -c '...'", "pass a string in place of the list")
    message = re.sub(r"^-C:", "cwd:", message)
    message = re.sub(r"--secret-file (\w+)=PATH", r"secret_values['\1']", message)
    message = re.sub(r"use -e .*", "use env", message)
    message = re.sub(r"/dev/fd/\d+:\d+:\d+: env\.set", "env", message)
    return re.sub(r"(?<![^\s(])--[a-z-]+(?![\w=])", lambda it: names.get(it[0], it[0]), message)
