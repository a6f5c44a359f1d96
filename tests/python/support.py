import asyncio
import contextlib
import inspect
import os
import random
import tempfile
import time
from pathlib import Path

from cordon_sandbox import Process, Sandbox


def directory_with(files=None):
    """A new directory in the lab's workspace."""
    directory = Path(tempfile.mkdtemp(dir=".")).resolve()
    directory.chmod(0o755)
    for name, text in (files or {}).items():
        (directory / name).write_text(text)
    return directory


def marker():
    """A time to sleep for, by which the process can be counted."""
    return f"600.{random.getrandbits(32)}"


def count_processes(word):
    count = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            count += word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return count


async def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {inspect.getsource(condition)}"
        await asyncio.sleep(0.005)


class InThreads:
    """Makes a Sandbox or a Process awaitable, so that one test serves both kinds."""

    def __init__(self, blocking):
        self.blocking = blocking

    def __getattr__(self, name):
        found = getattr(self.blocking, name)

        async def call(*args, **options):
            return await in_thread(found, *args, **options)

        return call if callable(found) else found

    def events(self):
        events = self.blocking.events()

        async def stream():
            while event := await asyncio.to_thread(next, events, None):
                yield event

        return stream()


async def in_thread(function, *args, **options):
    result = await asyncio.to_thread(function, *args, **options)
    return InThreads(result) if isinstance(result, (Sandbox, Process)) else result
