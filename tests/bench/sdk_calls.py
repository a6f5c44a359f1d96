"""Usage: python3 sdk_calls.py exec|spawn|many COUNT. The twin of sdk_calls.cjs."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "src/python"))

from cordon_sandbox import AsyncSandbox, Sandbox

how, count = sys.argv[1], int(sys.argv[2])


def measure(call):
    assert all(call() == 0 for _ in range(count // 10))
    start = time.perf_counter()
    assert all(call() == 0 for _ in range(count))
    print(1000 * (time.perf_counter() - start) / count)


async def tenant(cwd):
    cwd.mkdir(exist_ok=True)
    box = await AsyncSandbox(cwd=cwd, allowed_hosts=["a.test"])
    await box.write_file("/tmp/name", cwd.name)
    result = await box.exec("cat /tmp/name; ls ..; curl -sS http://a.test/")
    assert result.stdout == f"{cwd}{cwd}\nhello from a.test\n", result
    return box


async def many():
    boxes = await asyncio.gather(*(tenant(Path(f"tenant-{number}")) for number in range(count)))
    print("ready", flush=True)
    sys.stdin.read()
    await asyncio.gather(*(box.stop() for box in boxes))


if how == "spawn":
    measure(lambda: subprocess.run(["true"], capture_output=True, check=False).returncode)
elif how == "exec":
    with Sandbox() as sandbox:
        measure(lambda: sandbox.exec(["true"]).exit_code)
else:
    asyncio.run(many())
