"""Every call on a sandbox, written once. _api.py offers them with and without asyncio."""

import builtins
import contextlib
import json
import os
import re
import stat
from collections.abc import Mapping, Sequence
from typing import Literal

from . import _checks as checks
from ._command import OUTPUT_SIZE, Command, CommandLine, Terminal, exec_request
from ._connection import Address, Connection, Text, wire_text
from ._errors import ConflictError, SandboxError, file_error
from ._events import answer_questions
from ._launch import Finished, Launched, find, launch, run_cordon, stop_by_name
from ._results import Applied, Change, Diff, ExecResult, FileEntry, Message, record
from ._settings import OnAsk, Settings, check_on_ask, each, reworded
from ._waiting import Waiter

FILE_SIZE = 256 * 1024 * 1024
FILE_TIMEOUT = 60.0
# With an answer all the same: the patch is incomplete, or there are conflicts.
_EXIT_IN_PART = 1
_TYPES: dict[int, Literal["file", "directory", "link"]] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
}

Paths = Sequence[Text] | None


def _entry(text: bytes, name: str | None = None) -> FileEntry:
    octal, size, modified, listed_name = text.split(b" ", 3)
    mode = int(octal, 8)
    kind: Literal["file", "directory", "link", "other"] = _TYPES.get(stat.S_IFMT(mode), "other")
    name = os.fsdecode(listed_name) if name is None else name
    return FileEntry(name, kind, int(size), stat.S_IMODE(mode), int(modified))


def _changes(answer: Finished, key: str) -> list[Change]:
    return [record(Change, message) for message in json.loads(answer.stdout)[key]]


class Client:
    def __init__(self, waiter: Waiter, launched: Launched) -> None:
        listed = launched.listed
        self.address = Address(listed["name"], listed["socket"], waiter, launched.lifeline)
        self.launched = launched
        self.notes = [*launched.notes]
        self.status: Message = {}
        self._questions: Connection | None = None
        # A command would be killed when its caller drops it and its socket is collected.
        self._spawned: set[Command] = set()

    @classmethod
    async def start(cls, waiter: Waiter, settings: Settings) -> "Client":
        return await cls(waiter, await launch(waiter, settings))._open(settings.on_ask)

    @classmethod
    async def connect(cls, waiter: Waiter, name: str, on_ask: OnAsk | None) -> "Client":
        check_on_ask(on_ask)
        client = cls(waiter, await find(waiter, name))
        if on_ask and not (await client.address.ask({"request": "activity"}))["asks"]:
            raise SandboxError(f"{name} asks nothing; start it with on_ask, or with --ask")
        return await client._open(on_ask)

    async def exec(
        self,
        command: CommandLine,
        *,
        input: str | bytes | None = None,
        cwd: Text | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        pty: Terminal = False,
        merge_output: bool = False,
        max_output_size: int = OUTPUT_SIZE,
    ) -> ExecResult:
        """Runs a command and collects its output. A string runs in /bin/sh.

        The time-out ends the command and all that it started. `max_output_size` bytes of each
        stream are kept. `pty` is True, or (rows, columns).
        """
        # A terminal can't be left out as standard input, so its input is ended instead.
        input = b"" if input is None and pty else input
        request = exec_request(command, cwd, env, timeout, pty, merge_output, input is not None)
        data = None if input is None else checks.bytes_of("input", input)
        limit = checks.size("max_output_size", max_output_size)
        return await Command(self.address, request).run(data, limit)

    async def spawn(
        self,
        command: CommandLine,
        *,
        cwd: Text | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        pty: Terminal = False,
        merge_output: bool = False,
    ) -> Command:
        """Starts a command, and streams its input and output."""
        request = exec_request(command, cwd, env, timeout, pty, merge_output, has_input=True)
        started = Command(self.address, request)
        await started.begin()
        self._spawned.difference_update([it for it in self._spawned.copy() if it.has_ended()])
        self._spawned.add(started)
        return started

    async def read_file(
        self, path: Text, *, max_size: int = FILE_SIZE, timeout: float | None = FILE_TIMEOUT
    ) -> bytes:
        """Reads a regular file. Each path is the sandbox's own, as a command would spell it."""
        return await self._file_call("read", path, timeout, checks.size("max_size", max_size))

    async def write_file(
        self,
        path: Text,
        data: str | bytes,
        *,
        mode: int | None = None,
        timeout: float | None = FILE_TIMEOUT,
    ) -> None:
        """Makes or replaces a regular file, and makes the directories above it."""
        raw = checks.bytes_of("the data", data)
        await self._file_call("write", path, timeout, checks.permissions(mode, 0o777), raw)

    async def list(
        self, path: Text = ".", *, timeout: float | None = FILE_TIMEOUT
    ) -> builtins.list[FileEntry]:
        """A directory's entries, by name. A link is listed as a link."""
        records = await self._file_call("list", path, timeout)
        return sorted(map(_entry, records.split(b"\0")[:-1]), key=lambda entry: entry.name)

    async def stat(self, path: Text, *, timeout: float | None = FILE_TIMEOUT) -> FileEntry:
        """Describes what a path leads to."""
        return _entry(await self._file_call("stat", path, timeout), os.fspath(path))

    async def mkdir(
        self, path: Text, *, mode: int | None = None, timeout: float | None = FILE_TIMEOUT
    ) -> None:
        """Makes a directory and those above it, unless they exist."""
        await self._file_call("mkdir", path, timeout, checks.permissions(mode, 0o1777))

    async def remove(self, path: Text, *, timeout: float | None = FILE_TIMEOUT) -> None:
        """Removes a file, a link or an empty directory."""
        await self._file_call("remove", path, timeout)

    async def allow(self, rules: str | Sequence[str], *, private: bool = False) -> None:
        """Returns once the rules are in force. `private` is --allow-private."""
        await self._add_rules({"request": "allow", "rules": each(rules), "private": private})

    async def deny(self, rules: str | Sequence[str]) -> None:
        """Refuses destinations, and ends the open connections to them."""
        await self._add_rules({"request": "deny", "rules": each(rules)})

    async def diff(self, paths: Paths = None) -> Diff:
        """The changes that wait in the draft of workspace="review". It works after stop too."""
        draft = self._draft(paths)
        changes = _changes(await self._cordon("diff", "--json", *draft), "changes")
        if not changes:
            return Diff(changes, "", b"", True)
        status, patch, _ = await self._cordon("diff", *draft)
        return Diff(changes, patch.decode(errors="replace"), patch, status == 0)

    async def apply(self, paths: Paths = None, *, protected: bool = False) -> Applied:
        """Stops the sandbox, and writes the draft's changes to the host."""
        draft = ["--protected"] * checks.flag("protected", protected) + self._draft(paths)
        await self.stop()
        answer = await self._cordon("apply", "--json", *draft)
        if answer.status == _EXIT_IN_PART:
            raise ConflictError(answer.reason)
        return Applied(_changes(answer, "applied"), _changes(answer, "held"))

    async def discard(self, paths: Paths = None) -> builtins.list[Change]:
        """Stops the sandbox, and drops the draft's changes."""
        draft = self._draft(paths)
        await self.stop()
        return _changes(await self._cordon("discard", "--json", *draft), "discarded")

    async def stop(self) -> None:
        """Ends every process in the sandbox, and returns when they and the supervisor are gone."""
        address, lifeline = self.address, self.address.lifeline
        summary: Message = {}
        if not (lifeline or address.is_gone()):
            summary = await stop_by_name(address.waiter, address.name)
        try:
            # One that can't be asked is killed, as its lifeline closes.
            with contextlib.suppress(SandboxError):
                if lifeline:
                    summary = await self._ask_to_stop()
                while lifeline and lifeline.fileno() >= 0 and not address.is_gone():
                    await address.waiter.wait([lifeline.fileno()])
        finally:
            self._release()
        said = reworded(summary.get("text", ""))
        self.notes += [line for line in said.splitlines() if line not in self.notes]
        if summary.get("lost"):
            raise SandboxError(said)

    async def close(self) -> None:
        """Stops a sandbox that is tied to this process. Any other is left running."""
        if self.address.lifeline is None:
            if self._questions:
                self._questions.close()
        elif self.address.lifeline.fileno() >= 0:  # A forked child has closed its copy.
            await self.stop()

    async def _ask_to_stop(self) -> Message:
        request = {"request": "stop", "summary": True}
        with contextlib.closing(Connection(self.address, request)) as connection:
            while (message := await connection.receive_message())["type"] != "summary":
                pass
        return message

    def _release(self) -> None:
        self.address.stopped = True
        for channel in self._questions, self.address.lifeline:
            if channel:
                channel.close()
        if self.launched.supervisor:
            self.launched.supervisor.wait()

    async def _open(self, on_ask: OnAsk | None) -> "Client":
        try:
            self.status = await self.address.ask({"request": "status"})
            self._questions = await answer_questions(self.address, on_ask) if on_ask else None
        except BaseException:
            self._release()
            raise
        return self

    async def _add_rules(self, request: Message) -> None:
        try:
            await self.address.ask(request)
        except SandboxError as error:
            message = re.sub(r"--allow-private (\S+)", r"allow('\1', private=True)", str(error))
            raise type(error)(reworded(message)) from None

    async def _file_call(
        self,
        call: str,
        path: Text,
        timeout: float | None,
        number: int | None = None,
        input: memoryview | None = None,
    ) -> bytes:
        request = {
            "request": "exec",
            "builtin": True,
            "command": [call, wire_text(path), *each(number)],
            "timeoutMs": checks.milliseconds(timeout),
            "stdin": "null" if input is None else "pipe",
        }
        # However small the limit, an error's name must fit.
        limit = max(number or 0, 64) if call == "read" else FILE_SIZE
        result = await Command(self.address, request).run(input, limit, decode=False)
        if result.success and not result.truncated:
            return result.stdout_bytes
        unreported = "ETIMEDOUT" if result.timed_out else "EFBIG" if result.truncated else "EINTR"
        raise file_error(
            result.stderr_bytes.decode(errors="replace") or unreported, os.fspath(path)
        )

    def _draft(self, paths: Paths) -> builtins.list[str]:
        """A draft outlives its sandbox, so it is reached through cordon's commands."""
        if not self.status.get("draft"):
            raise SandboxError(
                f"{self.address.name} has no draft; start it with workspace='review'"
            )
        # To cordon, no path means every path.
        if paths is not None and not each(paths):
            raise ValueError("paths is empty; name a path, or leave it out")
        return [
            "-C",
            self.status["workspace"],
            f"--draft={self.status['draft']}",
            "--",
            *each(paths),
        ]

    async def _cordon(self, *arguments: str) -> Finished:
        finished = await run_cordon(self.address.waiter, arguments)
        if finished.status in (0, _EXIT_IN_PART):
            return finished
        # A named draft goes with its last change. cordon then fails, but still answers.
        if arguments[1] == "--json" and finished.stdout:
            return finished
        raise SandboxError(finished.reason)
