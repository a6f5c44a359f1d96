"""A command, or a file call, from its request to its exit."""

import codecs
import contextlib
import time
from collections.abc import Mapping, Sequence
from signal import SIGKILL, SIGTERM

from . import _checks as checks
from ._connection import Address, Connection, Text, wire_text
from ._errors import SandboxEndedError, SandboxError
from ._results import ExecResult, Message, Output, Refusal, record
from ._settings import reworded

CommandLine = str | Sequence[Text]
Terminal = bool | tuple[int, int]

OUTPUT_SIZE = 1024 * 1024


def exec_request(
    command: CommandLine,
    cwd: Text | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
    pty: Terminal,
    merge_output: bool,
    has_input: bool,
) -> Message:
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    checks.check("the command", command, hasattr(words, "__iter__"), "a string or a list")
    request: Message = {
        "request": "exec",
        "command": [wire_text(word) for word in words],
        "cwd": None if cwd is None else wire_text(cwd),
        "env": {name: wire_text(value) for name, value in env.items()} if env else None,
        "timeoutMs": checks.milliseconds(timeout),
    }
    if pty is not False:
        fits = pty is True or (isinstance(pty, Sequence) and len(pty) == 2)
        checks.check("pty", pty, fits, "True, False or (rows, columns)")
        rows, columns = (24, 80) if pty is True else pty
        return {**request, "terminal": {"rows": rows, "columns": columns}}
    stderr = "stdout" if checks.flag("merge_output", merge_output) else "pipe"
    return {**request, "stdin": "pipe" if has_input else "null", "stderr": stderr}


class Command:
    def __init__(self, address: Address, request: Message) -> None:
        self._address = address
        self._began = time.monotonic()
        self._has_terminal = "terminal" in request
        self._id: int | None = None
        self._denied: list[Refusal] = []
        self._exit: Message | None = None
        self._failure: SandboxError | None = None
        self._connection = Connection(address, request)

    async def begin(self) -> None:
        try:
            while self._id is None and self._exit is None:
                self._note(await self._connection.receive_message())
        except BaseException:
            self.close()
            raise

    async def run(self, input: memoryview | None, limit: int, decode: bool = True) -> ExecResult:
        with contextlib.closing(self):
            if input is not None:
                self._connection.queue_input(input)
                self._connection.queue_end_of_input()
            return await self._collect(limit, decode)

    async def read(self) -> Output | None:
        """The next piece of output, or None once the command has ended."""
        while self._exit is None and self._failure is None:
            frame = await self._connection.receive()
            if isinstance(frame, Output):
                return frame
            self._note(frame)
        if self._failure:
            raise self._failure
        return None

    async def write(self, data: str | bytes) -> None:
        """Sends input. It waits while the command isn't reading."""
        self._connection.queue_input(checks.bytes_of("the data", data))
        await self._connection.flush()

    async def close_stdin(self) -> None:
        """Ends the input. On a terminal, that is a Ctrl-D."""
        self._connection.queue_end_of_input()
        await self._connection.flush()

    async def kill(self, signal: int = SIGTERM) -> None:
        """Signals the command. SIGKILL also ends all that it started."""
        group = not self._has_terminal
        order = {"request": "signal", "signal": int(signal), "group": group}
        await self._order({"request": "kill"} if signal == SIGKILL else order)

    async def resize(self, rows: int, columns: int) -> None:
        """Resizes the command's terminal."""
        await self._order({"request": "resize", "rows": rows, "columns": columns})

    async def wait(self, *, max_output_size: int = OUTPUT_SIZE) -> ExecResult:
        """Waits for the exit. The result has the output that wasn't read before."""
        return await self._collect(checks.size("max_output_size", max_output_size), decode=True)

    def has_ended(self) -> bool:
        """Its last output may still be unread."""
        return self._connection.has_hung_up()

    def close(self) -> None:
        if self._exit is None:
            self._failure = self._failure or SandboxError("the command was killed by close()")
        self._connection.close()

    async def _order(self, request: Message) -> None:
        # On a connection of its own, it overtakes input that the command hasn't taken.
        if self._exit is None:
            with contextlib.suppress(SandboxEndedError):
                await self._address.ask({**request, "id": self._id})

    def _note(self, message: Message) -> None:
        if message["type"] == "started":
            self._id = message["id"]
        elif message["type"] == "blocked":
            self._denied.append(record(Refusal, message))
        elif message["type"] == "exit":
            self._exit = {**message, "duration": time.monotonic() - self._began}
            if message.get("sandboxEnded"):
                self._failure = self._address.ended(reworded(message["error"]))
            self.close()

    async def _collect(self, limit: int, decode: bool) -> ExecResult:
        kept = {"stdout": bytearray(), "stderr": bytearray()}
        truncated = False
        while output := await self.read():
            room = limit - len(kept[output.stream])
            kept[output.stream] += output.data[:room]
            truncated |= len(output.data) > room
        assert self._exit is not None

        def text(data: bytearray) -> str:
            # The decoder holds back a character that the cut has split.
            return codecs.utf_8_decode(data, "replace", not truncated)[0] if decode else ""

        return ExecResult(
            exit_code=self._exit["exitCode"],
            stdout=text(kept["stdout"]),
            stderr=text(kept["stderr"]),
            stdout_bytes=bytes(kept["stdout"]),
            stderr_bytes=bytes(kept["stderr"]),
            truncated=truncated,
            timed_out=self._exit["outcome"] == "timeout",
            signal=self._exit.get("signal"),
            error=reworded(self._exit["error"]) if "error" in self._exit else None,
            denied=tuple(self._denied),
            duration=self._exit["duration"],
        )
