"""One request of the control protocol, which docs/control.md describes."""

import contextlib
import json
import os
import select
import socket
import struct
import threading
from collections import deque
from dataclasses import dataclass, field

from ._errors import SandboxEndedError, SandboxError
from ._results import Message, Output
from ._waiting import Waiter

_INPUT, _STDOUT, _MESSAGE = 0, 1, 3
_HEADER = struct.Struct(">BI")
_CHUNK_SIZE = 256 * 1024
# For room of a chunk's size, malloc makes three system calls.
_FIRST_READ_SIZE = 8 * 1024

Text = str | os.PathLike[str]


def wire_text(text: Text) -> str | Message:
    """A name from os.listdir or Sandbox.list may stand for bytes that aren't UTF-8."""
    raw = os.fsencode(text)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return {"hex": raw.hex()}


def _identity_of(path: str) -> tuple[int, int] | None:
    """Tells a socket from a later one at the same path."""
    with contextlib.suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns
    return None


def _has_hung_up(channel: socket.socket) -> bool:
    poll = select.poll()
    with contextlib.suppress(ValueError):  # It is closed.
        poll.register(channel, select.POLLRDHUP)
        return bool(poll.poll(0))
    return True


@dataclass
class Address:
    """Where a sandbox listens."""

    name: str
    path: str
    waiter: Waiter
    lifeline: socket.socket | None = None
    """cordon kills the sandbox when this closes, as it does at our death."""
    stopped: bool = False
    _identity: tuple[int, int] | None = field(init=False)

    def __post_init__(self) -> None:
        self._identity = _identity_of(self.path)

    def is_gone(self) -> bool:
        """Once it is, another sandbox may take its name and its socket."""
        if self.lifeline is None or self.lifeline.fileno() < 0:
            return self.stopped or _identity_of(self.path) != self._identity
        return self.stopped or _has_hung_up(self.lifeline)

    def ended(self, cause: str = "") -> SandboxEndedError:
        return SandboxEndedError(f"the sandbox {self.name} has ended{cause and ': '}{cause}")

    async def ask(self, request: Message) -> Message:
        """Makes a request that has one answer."""
        with contextlib.closing(Connection(self, request)) as connection:
            return await connection.receive_message()


class Connection:
    """One thread or task may receive while others send."""

    def __init__(self, address: Address, request: Message) -> None:
        if address.is_gone():
            raise address.ended()
        self._address = address
        self._unread = bytearray()
        self._unsent: deque[memoryview] = deque()
        self._is_streaming = False
        self._sending = threading.Lock()
        self._queue_message({"version": 1, **request})
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self._socket.connect(address.path)
        except OSError as error:
            self._socket.close()
            if isinstance(error, FileNotFoundError | ConnectionRefusedError):
                raise address.ended() from None
            raise SandboxError(f"cannot reach {address.name}: {error}") from error
        self._send_some()

    def __del__(self) -> None:
        # Dropping a spawned command is no mistake, so it deserves no ResourceWarning.
        if hasattr(self, "_socket"):
            self._socket.close()

    def queue_input(self, view: memoryview) -> None:
        """`flush` sends it, and so does `receive`."""
        for at in range(0, len(view), _CHUNK_SIZE):
            self._queue(_INPUT, view[at : at + _CHUNK_SIZE])

    def queue_end_of_input(self) -> None:
        self._queue(_INPUT, memoryview(b""))

    async def flush(self) -> None:
        while self._send_some():
            await self._wait(to_read=False, to_write=True)

    async def receive(self) -> Message | Output:
        while (frame := self._take_frame()) is None:
            more_to_send = bool(self._unsent) and self._send_some()
            # A read that finds nothing costs an exception, and the next frame is seldom there yet.
            if not self._is_streaming:
                await self._wait(to_read=True, to_write=more_to_send)
            try:
                data = self._socket.recv(_CHUNK_SIZE if self._is_streaming else _FIRST_READ_SIZE)
            except BlockingIOError:
                self._is_streaming = False
                continue
            except OSError:
                data = b""
            if not data:
                self.close()
                raise self._address.ended()
            self._unread += data
            self._is_streaming = len(data) > 4096
            if self._is_streaming:
                await self._address.waiter.take_turns()
        return frame

    async def receive_message(self) -> Message:
        while isinstance(frame := await self.receive(), Output):
            pass
        return frame

    def has_hung_up(self) -> bool:
        return _has_hung_up(self._socket)

    def close(self) -> None:
        """Hanging up kills a command that still runs, and all that it started."""
        if self._socket.fileno() < 0:
            return
        # Only this wakes another thread, and reaches the copy in a forked child.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    async def _wait(self, *, to_read: bool, to_write: bool) -> None:
        if (fd := self._socket.fileno()) >= 0:
            await self._address.waiter.wait([fd] * to_read, [fd] * to_write)

    def _queue_message(self, message: Message) -> None:
        given = {name: value for name, value in message.items() if value is not None}
        payload = json.dumps(given).encode()
        self._unsent.append(memoryview(_HEADER.pack(_MESSAGE, len(payload)) + payload))

    def _queue(self, channel: int, payload: memoryview) -> None:
        with self._sending:
            self._unsent += memoryview(_HEADER.pack(channel, len(payload))), payload

    def _send_some(self) -> bool:
        """Returns whether more is left."""
        with self._sending:
            try:
                while self._unsent:
                    count = self._socket.send(self._unsent[0], socket.MSG_NOSIGNAL)
                    if rest := self._unsent.popleft()[count:]:
                        self._unsent.appendleft(rest)
            except BlockingIOError:
                return True
            except OSError:
                # The sandbox may answer and hang up before it has taken all input.
                self._unsent.clear()
        return False

    def _take_frame(self) -> Message | Output | None:
        if len(self._unread) < _HEADER.size:
            return None
        channel, size = _HEADER.unpack_from(self._unread)
        end = _HEADER.size + size
        if len(self._unread) < end:
            return None
        payload = bytes(self._unread[_HEADER.size : end])
        del self._unread[:end]
        if channel != _MESSAGE:
            return Output("stdout" if channel == _STDOUT else "stderr", payload)
        message: Message = json.loads(payload.decode())
        if message["type"] == "error":
            self.close()
            raise SandboxError(message["message"])
        return message
