"""Runs cordon's own commands."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ._errors import SandboxError, SandboxNotFoundError, StartError
from ._results import Message
from ._settings import Settings, flags_of, reworded
from ._waiting import Waiter

_lifelines: "weakref.WeakSet[socket.socket]" = weakref.WeakSet()


def _drop_lifelines() -> None:
    """A worker that multiprocessing forks must not keep its parent's sandboxes alive."""
    for lifeline in list(_lifelines):
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


@functools.cache
def _bundled_binary() -> Path | None:
    from importlib import metadata

    site = Path(__file__).parent.parent
    # The installer's record says where scripts went, except under `pip install --target`.
    recorded = [
        site / file
        for package in metadata.distributions(name="cordon-sandbox", path=[str(site)])
        for file in package.files or []
        if file.name == "cordon"
    ]
    return next((path for path in [site / "bin/cordon", *recorded] if path.is_file()), None)


def find_binary() -> Path:
    binary = os.environ.get("CORDON_BIN") or _bundled_binary()
    if binary and os.path.isfile(binary) and os.access(binary, os.X_OK):
        return Path(binary).resolve()
    raise StartError(
        f"cannot run {binary or 'cordon'}; reinstall cordon-sandbox, "
        "or set CORDON_BIN to the path of a cordon binary"
    )


class Finished(NamedTuple):
    status: int
    stdout: bytes
    stderr: str

    @property
    def reason(self) -> str:
        silence = f"cordon ended ({self.status}) without a reason; run `cordon doctor`"
        return reworded(self.stderr) or silence


class Launched(NamedTuple):
    listed: Message
    """What `cordon start --json` or `cordon ps --json` says of the sandbox."""
    notes: Sequence[str] = ()
    lifeline: socket.socket | None = None
    supervisor: "subprocess.Popen[bytes] | None" = None


async def run_cordon(waiter: Waiter, arguments: Sequence[str]) -> Finished:
    child = _start(arguments)
    stdout, stderr = await _talk(waiter, child)
    return Finished(child.wait(), stdout, stderr)


def _start(
    arguments: Sequence[str], env: Mapping[str, str] | None = None, passed: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """In a session of its own, since a Ctrl-C is the caller's affair."""
    return subprocess.Popen(
        [find_binary(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=env,
        pass_fds=passed,
        start_new_session=True,
    )


async def _talk(
    waiter: Waiter,
    child: "subprocess.Popen[bytes]",
    feed: tuple[socket.socket, bytes] | None = None,
) -> tuple[bytes, str]:
    """Sends `feed`, and reads stdout and stderr to their ends."""
    assert child.stdout and child.stderr
    try:
        with child.stdout, child.stderr:
            if feed:
                await _send_all(waiter, *feed)
            stdout, stderr = await _read_all(waiter, child.stdout.fileno(), child.stderr.fileno())
    except BaseException:
        child.terminate()
        child.wait()
        raise
    return stdout, stderr.decode(errors="replace")


async def _send_all(waiter: Waiter, channel: socket.socket, data: bytes) -> None:
    # If cordon fails before it has read this, it says why.
    with channel, contextlib.suppress(ConnectionError):
        channel.setblocking(False)
        while data:
            await waiter.wait([], [channel.fileno()])
            data = data[channel.send(data, socket.MSG_NOSIGNAL) :]


async def _read_all(waiter: Waiter, *pipes: int) -> list[bytes]:
    contents = {fd: bytearray() for fd in pipes}
    unfinished = list(pipes)
    for fd in pipes:
        os.set_blocking(fd, False)
    while unfinished:
        await waiter.wait(unfinished)
        for fd in list(unfinished):
            with contextlib.suppress(BlockingIOError):
                contents[fd] += (data := os.read(fd, 1 << 16))
                if not data:
                    unfinished.remove(fd)
    return [bytes(content) for content in contents.values()]


async def launch(waiter: Waiter, settings: Settings) -> Launched:
    name = settings.name or f"sdk-{os.urandom(8).hex()}"
    if name.startswith("-"):
        raise ValueError("name must not begin with '-'")
    arguments = ["start", name, "--json", *flags_of(settings, find_binary())]
    passed: list[socket.socket] = []
    with contextlib.ExitStack() as on_failure:

        def channel(flag: str) -> socket.socket:
            ours, theirs = (on_failure.enter_context(end) for end in socket.socketpair())
            passed.append(theirs)
            arguments.append(f"{flag}{theirs.fileno()}")
            return ours

        lifeline = None if settings.detached else channel("--lifeline=")
        if lifeline:
            # As our child it is reaped, which an orphan isn't in a container that we began.
            arguments.append("--foreground")
            lifeline.setblocking(False)
            _lifelines.add(lifeline)
        feed = None
        # Other users could read an argument list, and an LD_PRELOAD must not act on cordon itself.
        if settings.env:
            profile = json.dumps({"version": 1, "env": {"set": dict(settings.env)}})
            feed = channel("--profile=/dev/fd/"), profile.encode()
        env = {**os.environ, **settings.secret_values} if settings.secret_values else None

        child = _start(arguments, env, [end.fileno() for end in passed])
        for end in passed:
            end.close()
        stdout, stderr = await _talk(waiter, child, feed)
        if not stdout:
            raise StartError(Finished(child.wait(), stdout, stderr).reason)
        on_failure.pop_all()
    if settings.detached:
        child.wait()
    return Launched(json.loads(stdout), reworded(stderr).splitlines(), lifeline, child)


async def _running(waiter: Waiter) -> dict[str, Message]:
    finished = await run_cordon(waiter, ["ps", "--json"])
    if finished.status != 0:
        raise SandboxError(finished.reason)
    return {listed["name"]: listed for listed in json.loads(finished.stdout)}


async def stop_by_name(waiter: Waiter, name: str) -> Message:
    """`cordon stop` can wait for a supervisor that isn't our child. Returns its summary."""
    finished = await run_cordon(waiter, ["stop", name])
    if finished.status != 0 and name in await _running(waiter):
        raise SandboxError(finished.reason)
    if finished.stderr.startswith("cordon: cannot reach"):
        return {}
    return {"text": finished.stderr, "lost": finished.status != 0}


async def find(waiter: Waiter, name: str) -> Launched:
    if listed := (await _running(waiter)).get(name):
        return Launched(listed)
    raise SandboxNotFoundError(f"no sandbox is named {name!r}")
