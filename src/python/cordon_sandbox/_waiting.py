"""The only difference between Sandbox and AsyncSandbox: how they wait.

Everything else is written once, as coroutines over non-blocking descriptors. Under Blocking such
a coroutine never suspends, so `finish` runs it without an event loop.
"""

import os
import select
import threading
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Waiter(Protocol):
    async def wait(self, readers: Sequence[int], writers: Sequence[int] = ()) -> None:
        """Returns when one of the descriptors may be ready."""

    async def take_turns(self) -> None:
        """Lets other work go on, in a loop that may never have to wait."""

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` in the background."""


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    work.close()
    raise TypeError("Sandbox cannot await; use AsyncSandbox")


class Blocking:
    async def wait(self, readers: Sequence[int], writers: Sequence[int] = ()) -> None:
        poll = select.poll()
        for fd in {*readers, *writers}:
            poll.register(fd, select.POLLIN * (fd in readers) | select.POLLOUT * (fd in writers))
        poll.poll()

    async def take_turns(self) -> None:
        pass

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        threading.Thread(target=finish, args=[work], name="cordon-ask", daemon=True).start()


class Asyncio:
    """It imports asyncio late, which spares a user of Sandbox some tens of milliseconds."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    async def wait(self, readers: Sequence[int], writers: Sequence[int] = ()) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        ready = loop.create_future()

        def wake() -> None:
            if not ready.done():
                ready.set_result(None)

        # The loop has one callback for each descriptor, and forgets one that another task closes.
        copies: list[int] = []
        try:
            for watch, descriptors in (loop.add_reader, readers), (loop.add_writer, writers):
                for fd in descriptors:
                    copies.append(os.dup(fd))
                    watch(copies[-1], wake)
            await ready
        finally:
            for index, fd in enumerate(copies):
                (loop.remove_reader if index < len(readers) else loop.remove_writer)(fd)
                os.close(fd)

    async def take_turns(self) -> None:
        import asyncio

        await asyncio.sleep(0)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        import asyncio

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
