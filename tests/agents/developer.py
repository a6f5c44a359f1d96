"""A developer with a project, and the five agents in HOME. Every name leads to the mock model."""

import fcntl
import json
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import termios
import time
from pathlib import Path

import company
import machine
from machine import HOME, WORKSPACE
from mock_model import Json

HOSTS = [
    "api.anthropic.com",
    "platform.claude.com",
    "*.openai.com",
    "chatgpt.com",
    "*.googleapis.com",
    "github.com",
    "*.github.com",
    "*.githubcopilot.com",
    "*.individual.githubcopilot.com",
    "opencode.ai",
    "*.opencode.ai",
    "registry.npmjs.org",
    "pypi.org",
    "files.pythonhosted.org",
]
REQUESTS = company.DIRECTORY / "requests.jsonl"
PATIENCE = 240
ENVIRONMENT = machine.LOGIN | {
    "PATH": f"{HOME}/.npm-global/bin:/srv/tools/bin:/srv/tools/uv/bin:{os.environ['PATH']}",
    "NODE_EXTRA_CA_CERTS": str(company.AUTHORITY),
}
# What the model has the agent run: it writes down all that a command can learn of a key.
INSPECT = """
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; echo end; } >seen.txt 2>&1
"""


def set_up() -> None:
    subprocess.run(["sh", "-ec", machine.ACCOUNT], check=True)
    company.start(machine.OWNER, machine.AS_USER, HOSTS, Path(__file__).with_name("mock_model.py"))
    place = HOME / ".npm-global"
    subprocess.run(
        ["mount", "--bind", "--mkdir", "-o", "ro", "/srv/tools/agents", place], check=True
    )


def start_afresh() -> None:
    """No home, no draft, and a repository with one commit."""
    script = f"""
        find {HOME} -mindepth 1 -maxdepth 1 ! -name .npm-global -exec rm -rf {{}} +
        mkdir -p {WORKSPACE}; chown {machine.OWNER} {HOME} {WORKSPACE.parent} {WORKSPACE}"""
    subprocess.run(["sh", "-ec", script], check=True)
    (WORKSPACE / "inspect.sh").write_text(INSPECT)
    first_commit = """
        git config --global user.name Me; git config --global user.email me@example.com
        git init -q; git add .; git commit -qm Start"""
    run(shlex.join(["sh", "-ec", first_commit])).check_returncode()
    REQUESTS.unlink(missing_ok=True)


def requests() -> list[Json]:
    """What the mock has been sent since the last call."""
    lines = REQUESTS.read_text().splitlines() if REQUESTS.exists() else []
    REQUESTS.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def run(line: str, text: str = "", **variables: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [*machine.AS_USER, *shlex.split(line)],
        cwd=WORKSPACE,
        env=ENVIRONMENT | variables,
        input=text,
        capture_output=True,
        errors="replace",
        timeout=PATIENCE,
        check=False,
    )


class Terminal:
    """A command on a pty, and the text that it has drawn there."""

    def __init__(self, line: str, **variables: str) -> None:
        self.keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 50, 500, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *machine.AS_USER, *shlex.split(line)],
            cwd=WORKSPACE,
            env=ENVIRONMENT | {"TERM": "xterm-256color"} | variables,
            stdin=screen,
            stdout=screen,
            stderr=screen,
        )
        os.close(screen)
        self.output = b""
        self.seen = 0

    def text(self) -> str:
        """Without escape sequences, and without spaces, which a program may skip over instead."""
        escape = rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_].*?(\x07|\x1b\\)|\x1b."
        return re.sub(escape, b"", self.output).decode(errors="replace").replace(" ", "")

    def read(self, seconds: float) -> bool:
        """False once the command has closed the terminal."""
        try:
            if select.select([self.keyboard], [], [], seconds)[0]:
                self.output += os.read(self.keyboard, 65536)
        except OSError:
            return False
        return True

    def expect(self, pattern: str, keys: str = "") -> "re.Match[str]":
        """Waits for new text. Types `keys` once the screen is still, and again if it stays so."""
        deadline = time.monotonic() + PATIENCE
        drawn_when_typed = None
        while not (match := re.compile(pattern.replace(" ", "")).search(self.text(), self.seen)):
            drawn = len(self.output)
            if not self.read(2) or time.monotonic() > deadline:
                raise AssertionError(f"{pattern!r} didn't appear in:\n{self.text()[-3000:]}")
            if len(self.output) == drawn and drawn_when_typed in (None, drawn):
                self.type(keys)
                drawn_when_typed = drawn
        self.seen = match.end()
        return match

    def type(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def wait(self, keys: str = "") -> int:
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline and self.read(0.3):
            self.type(keys)
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
