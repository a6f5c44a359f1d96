"""The public classes. Each method is one of Client's or Command's, blocking or awaitable."""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._client import Client
from ._command import Command
from ._errors import SandboxError
from ._events import Subscription
from ._results import Message, Output
from ._settings import OnAsk, Settings
from ._waiting import Asyncio, Blocking, finish

P = ParamSpec("P")
T = TypeVar("T")
Work = Coroutine[Any, Any, T]


def _blocking(method: Callable[Concatenate[Any, P], Work[T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._inner, *args, **kwargs))

    return call


def _awaitable(
    method: Callable[Concatenate[Any, P], Work[T]],
) -> Callable[Concatenate[Any, P], Work[T]]:
    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await method(self._inner, *args, **kwargs)

    return call


def _spawning(
    method: Callable[Concatenate[Any, P], Work[Command]], kind: Callable[[Command, Client], T]
) -> Callable[Concatenate[Any, P], Work[T]]:
    @functools.wraps(method)
    async def call(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return kind(await method(client, *args, **kwargs), client)

    return call


class _Process:
    def __init__(self, command: Command, client: Client) -> None:
        self._inner = command
        # Its lifeline must last as long as the command is in use.
        self._client = client

    def close(self) -> None:
        """Kills the command and all that it started, unless it has ended."""
        self._inner.close()


class Process(_Process):
    """A running command. Iterate over it for its output. One thread may read while others write."""

    read = _blocking(Command.read)
    write = _blocking(Command.write)
    close_stdin = _blocking(Command.close_stdin)
    kill = _blocking(Command.kill)
    resize = _blocking(Command.resize)
    wait = _blocking(Command.wait)

    def __iter__(self) -> Iterator[Output]:
        while output := self.read():
            yield output

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncProcess(_Process):
    """A running command. Iterate over it for its output. One task may read while others write."""

    read = _awaitable(Command.read)
    write = _awaitable(Command.write)
    close_stdin = _awaitable(Command.close_stdin)
    kill = _awaitable(Command.kill)
    resize = _awaitable(Command.resize)
    wait = _awaitable(Command.wait)

    async def __aiter__(self) -> AsyncIterator[Output]:
        while output := await self.read():
            yield output

    async def __aenter__(self) -> "AsyncProcess":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class _Handle(Settings):
    _client: Client | None = None

    @property
    def pid(self) -> int:
        """The process on the host that supervises the sandbox."""
        return int(self._inner.status["pid"])

    @property
    def urls(self) -> dict[int, str]:
        """Where the host finds each published port."""
        return {int(port): url for port, url in self._inner.status["urls"].items()}

    @property
    def notes(self) -> list[str]:
        """What cordon said at the start, and after stop() what it said at the end."""
        return list(self._inner.notes)

    @property
    def _inner(self) -> Client:
        if self._client is None:
            raise SandboxError("the sandbox has not started; use `async with`, or await it")
        return self._client

    def _attach(self, client: Client) -> None:
        self._client = client
        self.name = client.address.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def _refuse_coroutine(on_ask: OnAsk | None) -> None:
    if inspect.iscoroutinefunction(on_ask):
        raise TypeError("Sandbox cannot await on_ask; use AsyncSandbox")


@dataclass(kw_only=True, eq=False, repr=False)
class Sandbox(_Handle):
    """One sandbox that takes many commands, from any thread. It starts when it is made.

    It ends with this process, or when this object is collected, unless it is detached.
    """

    def __post_init__(self) -> None:
        _refuse_coroutine(self.on_ask)
        self._attach(finish(Client.start(Blocking(), self)))

    @classmethod
    def connect(cls, name: str, *, on_ask: OnAsk | None = None) -> "Sandbox":
        """Finds a running sandbox of yours, whoever started it."""
        _refuse_coroutine(on_ask)
        box = cls.__new__(cls)
        box._attach(finish(Client.connect(Blocking(), name, on_ask)))
        return box

    def events(self) -> Iterator[Message]:
        """What happens from now until the sandbox ends."""
        subscription = Subscription(self._inner.address)

        def stream() -> Iterator[Message]:
            with contextlib.closing(subscription.connection):
                while event := finish(subscription.next()):
                    yield event

        return stream()

    exec = _blocking(Client.exec)
    spawn = _blocking(_spawning(Client.spawn, Process))
    read_file = _blocking(Client.read_file)
    write_file = _blocking(Client.write_file)
    list = _blocking(Client.list)
    stat = _blocking(Client.stat)
    mkdir = _blocking(Client.mkdir)
    remove = _blocking(Client.remove)
    allow = _blocking(Client.allow)
    deny = _blocking(Client.deny)
    diff = _blocking(Client.diff)
    apply = _blocking(Client.apply)
    discard = _blocking(Client.discard)
    stop = _blocking(Client.stop)
    close = _blocking(Client.close)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSandbox(_Handle):
    """Sandbox for asyncio. It starts under `async with`, or when it is awaited."""

    @classmethod
    async def connect(cls, name: str, *, on_ask: OnAsk | None = None) -> "AsyncSandbox":
        """Finds a running sandbox of yours, whoever started it."""
        box = cls()
        box._attach(await Client.connect(Asyncio(), name, on_ask))
        return box

    def events(self) -> AsyncIterator[Message]:
        """What happens from now until the sandbox ends."""
        subscription = Subscription(self._inner.address)

        async def stream() -> AsyncIterator[Message]:
            with contextlib.closing(subscription.connection):
                while event := await subscription.next():
                    yield event

        return stream()

    exec = _awaitable(Client.exec)
    spawn = _awaitable(_spawning(Client.spawn, AsyncProcess))
    read_file = _awaitable(Client.read_file)
    write_file = _awaitable(Client.write_file)
    list = _awaitable(Client.list)
    stat = _awaitable(Client.stat)
    mkdir = _awaitable(Client.mkdir)
    remove = _awaitable(Client.remove)
    allow = _awaitable(Client.allow)
    deny = _awaitable(Client.deny)
    diff = _awaitable(Client.diff)
    apply = _awaitable(Client.apply)
    discard = _awaitable(Client.discard)
    stop = _awaitable(Client.stop)
    close = _awaitable(Client.close)

    async def __aenter__(self) -> "AsyncSandbox":
        if self._client is None:
            self._attach(await Client.start(Asyncio(), self))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, "AsyncSandbox"]:
        return self.__aenter__().__await__()
