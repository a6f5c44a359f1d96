"""Run untrusted commands in a sandbox whose limits the Linux kernel enforces.

with Sandbox(cwd=path, allowed_hosts=["api.example.com"]) as box:
    box.write_file("/tmp/a.py", "print(1)")
    result = box.exec(["python3", "/tmp/a.py"], timeout=5)
"""

from ._api import AsyncProcess, AsyncSandbox, Process, Sandbox
from ._errors import (
    ConflictError,
    NotRegularFileError,
    SandboxEndedError,
    SandboxError,
    SandboxNotFoundError,
    StartError,
)
from ._results import Applied, Change, Diff, ExecResult, FileEntry, Output, Question, Refusal

__all__ = [
    "Applied",
    "AsyncProcess",
    "AsyncSandbox",
    "Change",
    "ConflictError",
    "Diff",
    "ExecResult",
    "FileEntry",
    "NotRegularFileError",
    "Output",
    "Process",
    "Question",
    "Refusal",
    "Sandbox",
    "SandboxEndedError",
    "SandboxError",
    "SandboxNotFoundError",
    "StartError",
]
