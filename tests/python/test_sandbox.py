"""Each case runs with Sandbox and with AsyncSandbox. tests/node/sandbox.test.mjs has the same."""

import asyncio
import errno
import gc
import hashlib
import http.server
import math
import os
import re
import signal
import subprocess
import sys
import threading
import unittest
from pathlib import Path

import cordon_sandbox as cordon
from cordon_sandbox import AsyncSandbox, NotRegularFileError, Sandbox
from support import count_processes, directory_with, in_thread, marker, until


async def fetches(box, host):
    return (await box.exec(["curl", "-sS", f"http://{host}/"])).success


def paths(changes):
    return sorted(change.path for change in changes)


class WithAsyncio(unittest.IsolatedAsyncioTestCase):
    async def start(self, **options):
        return await AsyncSandbox(**options)

    async def connect(self, name, **options):
        return await AsyncSandbox.connect(name, **options)

    async def started(self, **options):
        box = await self.start(**{"cwd": directory_with(), **options})
        self.addAsyncCleanup(box.stop)
        return box

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    async def fails(self, kind, call, pattern=""):
        with self.assertRaisesRegex(kind, pattern or ".") as caught:
            await call
        return caught.exception

    async def test_commands_share_one_sandbox(self):
        box = await self.started(env={"A": "start", "B": "start"})
        first = await box.exec("echo kept >/tmp/f; echo out; echo err >&2; exit 125")
        assert (first.exit_code, first.stdout, first.stderr) == (125, "out\n", "err\n")
        second = await box.exec("cat f -; echo $A $B", cwd="/tmp", env={"B": "call"}, input="input")
        assert second.stdout == "kept\ninputstart call\n"
        assert (await box.exec(["echo", "$A;", "é"])).stdout == "$A; é\n"
        assert (await box.exec("echo 1; echo 2 >&2", merge_output=True)).stdout == "1\n2\n"
        killed = await box.exec("kill -TERM $$")
        assert (killed.exit_code, killed.signal) == (143, 15)
        missing = await box.exec(["no-such-program"])
        assert missing.exit_code == 127 and "no-such-program" in missing.error

    async def test_a_tenant_sees_no_other_directory(self):
        other = directory_with({"file": "theirs"}) / "file"
        box = await self.started()
        assert "No such file" in (await box.exec(["cat", other])).stderr
        await self.fails(FileNotFoundError, box.read_file(other))
        assert await (await self.started(readable_paths=[other])).read_file(other) == b"theirs"

    async def test_binary_and_100_mb_files(self):
        box = await self.started()
        every = bytes(range(256))
        for data in os.urandom(10_000) * 10_000, every, b"":
            await box.write_file("/tmp/new/file", data)
            inside = await box.exec("md5sum </tmp/new/file")
            assert inside.stdout == f"{hashlib.md5(data).hexdigest()}  -\n"
            assert await box.read_file("/tmp/new/file") == data
        assert (await box.exec(["cat"], input=every)).stdout_bytes == every

    async def test_files_are_listed_described_and_removed(self):
        cwd = directory_with()
        box = await self.started(cwd=cwd)
        odd = os.fsdecode(b"a b\n\xff")
        await box.write_file(odd, "four", mode=0o750)
        await box.mkdir("d/e")
        await box.exec("ln -s d link; mkfifo pipe")
        entries = await box.list()
        found = {entry.name: entry.type for entry in entries}
        assert found == {odd: "file", "d": "directory", "link": "link", "pipe": "other"}
        assert (entries[0].size, entries[0].mode) == (4, 0o750)
        assert (await box.stat("link")).type == "directory"
        assert (cwd / odd).read_text() == "four"
        assert (await self.fails(OSError, box.remove("d"))).errno == errno.ENOTEMPTY
        for path in "link", "d/e", "d", "pipe", odd:
            await box.remove(path)
        assert await box.list() == []

    async def test_file_calls_need_no_program(self):
        box = await self.started(allowed_commands=["true"])
        assert (await box.exec(["cat"])).exit_code == 126
        await box.write_file("file", "text")
        assert await box.read_file("file") == b"text"
        assert len(await box.list()) == 1

    async def test_output_past_a_stated_cap(self):
        box = await self.started()
        flood = await box.exec("head -c 20000000 /dev/zero; echo done >&2")
        assert (len(flood.stdout), flood.stderr, flood.truncated) == (1 << 20, "done\n", True)
        cut = await box.exec(["printf", "aé"], max_output_size=2)
        assert (cut.stdout, cut.truncated) == ("a", True)
        assert not (await box.exec(["printf", "aé"], max_output_size=3)).truncated
        await box.exec("truncate -s 1T /tmp/huge; printf abc >small")
        await self.fails(OSError, box.read_file("/tmp/huge"), "too large")
        await self.fails(OSError, box.read_file("small", max_size=2), "too large")
        assert await box.read_file("small", max_size=3) == b"abc"

    async def test_a_time_out_ends_the_children_and_leaves_the_sandbox_usable(self):
        box, server, child = await self.started(), marker(), marker()
        await box.exec(f"sleep {server} &")
        result = await box.exec(f"setsid sleep {child} & sleep {child}", timeout=0.3)
        assert (result.timed_out, result.exit_code) == (True, 124)
        await until(lambda: count_processes(child) == 0 and count_processes(server) == 1)
        assert (await box.exec("sleep 0.05; echo usable", timeout=0)).stdout == "usable\n"

    async def test_a_cancelled_call_ends_its_command(self):
        box, time = await self.started(), marker()
        call = asyncio.create_task(box.exec(f"sleep {time} & sleep {time}"))
        await until(lambda: count_processes(time) == 2)
        call.cancel()
        await until(lambda: count_processes(time) == 0)
        assert call.cancelled() and await box.list() == []

    async def test_distinct_errors_for_a_missing_forbidden_or_non_regular_file(self):
        box = await self.started(cwd=directory_with({"hidden": "x"}), blocked_paths=["hidden"])
        await box.exec("touch closed; chmod 0 closed")
        for kind, names in {
            FileNotFoundError: ["nothing", "closed/below"],
            PermissionError: ["closed", "hidden"],
            NotRegularFileError: ["/tmp", "/dev/zero"],
        }.items():
            for name in names:
                assert (await self.fails(kind, box.read_file(name))).filename == name
        # The refusal comes while most of this is unsent.
        data = bytes(10_000_000)
        for name in "/usr/new", "/usr/new/below", "closed":
            await self.fails(PermissionError, box.write_file(name, data))
        await self.fails(IsADirectoryError, box.write_file("/tmp", data))
        await self.fails(FileNotFoundError, box.list("nothing"))

    async def test_a_planted_link_or_fifo_neither_escapes_nor_hangs(self):
        outside = directory_with({"file": "secret"}) / "file"
        box = await self.started()
        await box.exec(f"""ln -s {outside} out; mkfifo pipe; ln -s loop loop; echo inside >f
            ln -s f in; ln -s /proc/self/mem memory; ln -s /proc/self/exe program""")
        for kind, names in {
            FileNotFoundError: ["out"],
            NotRegularFileError: ["pipe", "loop"],
            OSError: ["memory", "program"],
        }.items():
            for name in names:
                await self.fails(kind, box.read_file(name))
                await self.fails(kind, box.write_file(name, "changed"))
        assert outside.read_text() == "secret"
        assert await box.read_file("in") == b"inside\n"

    async def test_a_sandbox_that_dies_mid_call(self):
        for killed in True, False:
            box, time = await self.started(), marker()
            call = asyncio.create_task(box.exec(["sleep", time]))
            await until(lambda time=time: count_processes(time) == 1)
            os.kill(box.pid, signal.SIGKILL) if killed else await box.stop()
            await self.fails(cordon.SandboxEndedError, call)
            await self.fails(cordon.SandboxEndedError, box.read_file("file"))
            await until(lambda time=time: count_processes(time) == 0)

    async def test_a_caller_that_is_killed_leaves_nothing(self):
        time, cwd = marker(), directory_with()
        script = f"""if True:
            import os, cordon_sandbox
            box = cordon_sandbox.Sandbox(name="orphan")
            box.exec("sleep {time} &")
            if os.fork() == 0:  # A worker that outlives its parent.
                os._exit(len(os.read(0, 1)))
            print(box.pid, flush=True)
            box.exec("sleep {time}")"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", script], cwd=cwd, **pipes) as caller:
            supervisor = Path(f"/proc/{int(caller.stdout.readline())}/fd/0")
            await until(lambda: count_processes(time) == 2)
            caller.kill()
            await until(lambda: count_processes(time) == 0 and not os.path.lexists(supervisor))
        await self.fails(cordon.SandboxNotFoundError, self.connect("orphan"))
        await self.started(name="orphan")

    async def test_a_detached_sandbox_is_found_by_name(self):
        script = """if True:
            import cordon_sandbox
            with cordon_sandbox.Sandbox(name="kept", detached=True) as box:
                box.write_file("/tmp/f", "kept")"""
        subprocess.run([sys.executable, "-c", script], check=True)
        box = await self.connect("kept")
        await box.close()
        assert await box.read_file("/tmp/f") == b"kept"
        await self.fails(cordon.StartError, self.start(name="kept"))
        await box.stop()

        # The handle of a sandbox that has ended must not lead to the next of its name.
        following = await self.started(name="kept")
        await self.fails(cordon.SandboxEndedError, box.exec("true"))
        await following.close()
        await self.fails(cordon.SandboxNotFoundError, self.connect("kept"))

    async def test_spawn_streams_and_takes_signals(self):
        box = await self.started()
        cat = await box.spawn(["cat"])
        await cat.write("first")
        assert await cat.read() == ("stdout", b"first")
        result = asyncio.create_task(cat.wait(max_output_size=1 << 30))
        await cat.write(bytes(5_000_000))
        await cat.close_stdin()
        assert (len((await result).stdout), (await result).exit_code) == (5_000_000, 0)

        for number in signal.SIGTERM, signal.SIGKILL:
            deaf = await box.spawn(["sleep", "600"])
            writing = asyncio.create_task(deaf.write(bytes(5_000_000)))
            await deaf.kill(number)
            assert (await deaf.wait()).exit_code == 128 + number
            await writing

    async def test_a_command_ends_although_its_output_is_unread(self):
        box = await self.started()
        time = marker()
        flooding = await box.spawn(f"sleep {time} & yes")
        await until(lambda: count_processes(time) > 0)
        await flooding.kill(signal.SIGKILL)
        assert (await flooding.wait()).exit_code == 128 + signal.SIGKILL
        assert (await (await box.spawn(["yes"], timeout=0.3)).wait()).timed_out

    async def test_a_command_outlives_its_dropped_handle(self):
        box = await self.started()
        await box.exec("mkfifo /tmp/in /tmp/out")
        await box.spawn("read a </tmp/in; echo $a >/tmp/out")
        await (await box.spawn(["true"])).wait()
        gc.collect()
        result = await box.exec("echo alive >/tmp/in; cat /tmp/out", timeout=30)
        assert result.stdout == "alive\n"

    async def test_stop_tells_what_cordon_says_at_the_end(self):
        for detached in False, True:
            box = await self.started(detached=detached)
            await box.write_file(".envrc", "planted")
            assert box.notes == []
            await box.stop()
            assert ".envrc appeared" in " ".join(box.notes)
            losing = await self.started(detached=detached, flags=["--report=/dev/full"])
            await self.fails(cordon.SandboxError, losing.stop(), "cannot write --report")
        killed = await self.started(detached=True)
        os.kill(killed.pid, signal.SIGKILL)
        await self.fails(cordon.SandboxEndedError, killed.exec("sleep 600"))
        await killed.stop()

    async def test_a_handle_never_leads_to_the_next_sandbox_of_its_name(self):
        first = await self.started(name="reused")
        stale = await self.connect("reused")
        await first.stop()
        following = await self.started(name="reused")
        await self.fails(cordon.SandboxEndedError, stale.exec("true"))
        await stale.stop()
        assert (await following.exec("true")).success

    async def test_a_file_call_takes_tilde_for_home_and_refuses_a_mode_that_is_not_one(self):
        box = await self.started()
        await box.write_file("~/d/f", "home")
        await box.write_file("~f", "here")
        assert (await box.exec("cat ~/d/f; ls")).stdout == "home~f\n"
        await self.fails(FileExistsError, box.mkdir("~f"))
        for mode, kind in (644, ValueError), (0o4755, ValueError), ("755", TypeError):
            await self.fails(kind, box.write_file("~f", "", mode=mode), "mode must be")
        assert await box.read_file("~f") == b"here"

    async def test_arguments_are_taken_as_meant_or_refused_by_their_own_names(self):
        box = await self.started(publish=[8000], timeout=math.inf)
        for options, kind in [
            ({"timeout": -1}, ValueError),
            ({"timeout": "5s"}, TypeError),
            ({"max_output_size": -1}, ValueError),
            ({"input": 5}, TypeError),
            ({"pty": (5,)}, TypeError),
        ]:
            await self.fails(kind, box.exec("touch ran", **options), f"^{min(options)} must")
        assert (await box.exec("ls", timeout=math.inf)).stdout == ""
        assert "readable_paths" in (await box.exec(["no-such-program"])).error
        await self.fails(cordon.SandboxError, box.allow("localhost:1"), "private=True")
        for options in {"detached": "no"}, {"on_ask": True}, {"env": ["A=1"]}:
            await self.fails(TypeError, self.start(**options), f"^{min(options)} must")
        await self.fails(ValueError, self.start(secret_values={"KEY": "value"}), "KEY.* unused")
        await self.fails(cordon.SandboxError, self.connect(box.name, on_ask=bool), "asks nothing")
        asking = await self.started(flags=["--ask"])
        assert await fetches(await self.connect(asking.name, on_ask=bool), "a.test")

    async def test_spawn_gives_a_terminal(self):
        box = await self.started()
        shell = await box.spawn("stty size; read a; stty size", pty=(10, 20))
        assert (await shell.read()).data.startswith(b"10 20")
        await shell.resize(30, 40)
        await shell.write("\n")
        assert "30 40" in (await shell.wait()).stdout
        assert (await box.exec("test -t 1 && cat", pty=True)).success

    async def test_allow_and_deny_take_effect_and_are_events(self):
        box = await self.started(allowed_hosts=["a.test"])
        events = box.events()
        denied = (await box.exec(["curl", "-s", "http://b.test/"])).denied
        assert (denied[0].host, denied[0].reason) == ("b.test", "not-listed")
        await box.allow("b.test")
        assert await fetches(box, "b.test")
        await box.deny(["b.test"])
        assert await fetches(box, "a.test") and not await fetches(box, "b.test")
        await self.fails(cordon.SandboxError, box.allow("b.test"))
        await box.stop()
        seen = [it async for it in events if it["event"] == "network" and it["host"] == "b.test"]
        assert re.fullmatch("(denied)+allowed(denied)+", "".join(it["verdict"] for it in seen))

    async def test_a_callback_answers_questions_and_a_failing_one_refuses(self):
        asked = []

        def on_ask(question):
            asked.append(f"{question.host}:{question.port}")
            return {"yes.test": True, "no.test": False, "vague.test": "no"}[question.host]

        async def later(question):
            await asyncio.sleep(0)
            return on_ask(question)

        box = await self.started(on_ask=later if type(self) is WithAsyncio else on_ask)
        with self.assertLogs("cordon_sandbox") as logs:
            for host in "yes.test", "no.test", "vague.test", "fails.test", "yes.test":
                assert await fetches(box, host) == (host == "yes.test")
        assert asked == ["yes.test:80", "no.test:80", "vague.test:80", "fails.test:80"]
        assert "fails.test was refused" in logs.output[0]

    async def test_a_secret_stays_outside(self):
        seen, value = [], "the-real-value-0123456789"

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                seen.append(self.headers["Authorization"])
                self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            host = f"localhost:{server.server_port}"
            secret = {"secrets": [f"KEY@http://{host}/"], "secret_values": {"KEY": value}}
            box = await self.started(**secret, allowed_private_hosts=[host])
            result = await box.exec(f'env; curl -sS -H "Authorization: $KEY" http://{host}/')
        assert value not in result.stdout and seen == [value]

    async def test_changes_wait_in_a_draft(self):
        names = ["old", "both", ".envrc"]
        cwd = directory_with(dict.fromkeys(names, "old\n"))
        box = await self.started(cwd=cwd, workspace="review")
        for name in names:
            await box.write_file(name, "new\n")
        diff = await box.diff()
        assert paths(diff.changes) == sorted(names) and "\n-old\n+new\n" in diff.patch
        assert diff.complete
        (cwd / "both").write_text("the host\n")
        await self.fails(cordon.ConflictError, box.apply(), "both")
        assert (cwd / "old").read_text() == "old\n"
        assert paths(await box.discard(["both"])) == ["both"]
        outcome = await box.apply()
        assert (paths(outcome.applied), paths(outcome.held)) == (["old"], [".envrc"])
        assert [(cwd / name).read_text() for name in names] == ["new\n", "the host\n", "old\n"]
        await self.fails(cordon.SandboxError, (await self.started()).diff(), "no draft")

    async def test_a_named_draft_that_was_applied_has_no_more_changes(self):
        box = await self.started(cwd=directory_with({}), draft="fix")
        await box.write_file("new", "")
        assert paths((await box.apply()).applied) == ["new"]
        diff = await box.diff()
        assert (diff.changes, diff.patch, diff.complete) == ([], "", True)
        assert (await box.apply()).applied == [] and await box.discard() == []

    async def test_a_mistake_in_the_options_is_named(self):
        for options, kind, pattern in [
            ({"denied_host": ["a.test"]}, TypeError, "denied_host"),
            ({"allowed_hosts": "10.0.0.5"}, cordon.StartError, "allowed_private_hosts"),
            ({"allowed_commands": []}, ValueError, "allowed_commands is empty"),
            ({"memory": "lots"}, cordon.StartError, "^memory: "),
            ({"cwd": "/no/such/place"}, cordon.StartError, "cwd /no/such/place"),
            ({"env": {"A B": "1"}}, cordon.StartError, "^env.A B: "),
        ]:
            await self.fails(kind, self.start(**options), pattern)
        box = await self.started(cwd="/")
        assert "workspace" in " ".join(box.notes)
        await box.write_file("kept", "kept")
        await self.fails(TypeError, box.write_file("kept", 5))
        assert await box.read_file("kept") == b"kept"
        for call in box.exec([]), box.exec(["echo", "a\0b"]), box.read_file("a\0b"):
            await self.fails(cordon.SandboxError, call)


class Blocking(WithAsyncio):
    async def start(self, **options):
        return await in_thread(Sandbox, **options)

    async def connect(self, name, **options):
        return await in_thread(Sandbox.connect, name, **options)

    async def test_a_cancelled_call_ends_its_command(self):
        box, time = (await self.started()).blocking, marker()

        def interrupt():
            asyncio.run(until(lambda: count_processes(time) == 2))
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

        previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGUSR1, previous)
        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            box.exec(f"sleep {time} & sleep {time}")
        await until(lambda: count_processes(time) == 0)
        assert box.list() == []
