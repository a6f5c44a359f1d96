"""What only the Python package has, and its example."""

import asyncio
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import test_sandbox
from cordon_sandbox import AsyncSandbox, Sandbox, SandboxError
from support import count_processes, directory_with, marker, until

CHECKOUT = Path(__file__).parents[2]


class Package(unittest.TestCase):
    def test_node_has_the_same_cases(self):
        source = (CHECKOUT / "tests/node/sandbox.test.mjs").read_text()
        titles = re.findall(r"(?m)^test\('(.*?)'", source)
        in_node = {"test_" + re.sub(r"\W+", "_", title.lower()) for title in titles}
        in_python = {name for name in vars(test_sandbox.WithAsyncio) if name.startswith("test_")}
        self.assertEqual(in_node, in_python)

    def test_both_kinds_have_the_same_methods(self):
        blocking, awaitable = (
            {name for name in dir(kind) if name[0] != "_"} for kind in (Sandbox, AsyncSandbox)
        )
        self.assertEqual(blocking, awaitable)

    def test_with_ends_a_process_and_a_sandbox_and_leaves_no_descriptor(self):
        time, descriptors = marker(), os.listdir("/proc/self/fd")
        with Sandbox(cwd=directory_with()) as box:
            with box.spawn("echo out; sleep 0; echo err >&2") as process:
                self.assertEqual(sorted(process), [("stderr", b"err\n"), ("stdout", b"out\n")])
            with box.spawn(["sleep", time]) as process:
                asyncio.run(until(lambda: count_processes(time) == 1))
            asyncio.run(until(lambda: count_processes(time) == 0))
            self.assertRaisesRegex(SandboxError, "close", process.wait)
            box.exec(f"sleep {time} &")
        self.assertEqual(count_processes(time), 0)
        self.assertEqual(os.listdir("/proc/self/fd"), descriptors)

    def test_the_two_kinds_are_not_mixed_up(self):
        async def on_ask(_):
            return True

        self.assertRaisesRegex(TypeError, "AsyncSandbox", Sandbox, on_ask=on_ask)
        self.assertRaisesRegex(SandboxError, "async with", asyncio.run, AsyncSandbox().exec("true"))

    def test_the_code_interpreter_keeps_tenants_apart(self):
        example = [sys.executable, CHECKOUT / "examples/code_interpreter.py", directory_with()]
        self.assertEqual(
            subprocess.check_output(example, text=True).splitlines(),
            [
                "ada: 2",
                "ada: 42",
                "bob: 42",
                "bob: FileNotFoundError: [Errno 2] No such file or directory: '../ada'",
            ],
        )
