#!/usr/bin/env python3
"""Usage, as root on x86-64: scripts/order_code.py

Rewrites src/cmake/launch_order.ld, which has the linker put the code of a launch side by side.
It finds that code by running cordon in the lab with a breakpoint on every function.
"""

import bisect
import ctypes
import os
import re
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
TRAPPED = BUILD / "cordon-trapped"
LAUNCHES = """
    cordon run --net none -- true
    git init -q . && cordon run --net none -- true
    cordon run --allow a.test -- true
    cordon start work --allow a.test && cordon exec work true && cordon stop work
"""
# Longer names differ only in template arguments, and go by their start.
NAME_LENGTH = 96

BREAKPOINT = 0xCC
TRACE_ME, READ_REGISTER, WRITE_REGISTER, CONTINUE, SET_OPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_FORKS_AND_EXECS = 0x1E
PROGRAM_COUNTER = 128
ALL_CHILDREN = 0x40000000

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def pattern_of(section: str, source: str) -> str:
    """How a linker script names that section of that object file or archive member."""
    if section not in (".text", ".text.startup"):
        return f"*({section[:NAME_LENGTH]}{'*' if len(section) > NAME_LENGTH else ''})"
    return "*" + Path(source).name.replace("(", ":").removesuffix(")") + f"({section})"


def read_sections() -> dict[int, str]:
    """The pattern of each section of code, by its address."""
    layout = (BUILD / "cordon.map").read_text().partition("Linker script and memory map")[2]
    lines = re.findall(r"^ (\.text\S*)\s+(0x\w+)\s+0x[^0]\w* (\S+)", layout, re.MULTILINE)
    return {int(address, 0): pattern_of(name, source) for name, address, source in lines}


def plant_breakpoints(image: bytes) -> None:
    symbols = subprocess.check_output(["nm", BUILD / "cordon"], text=True)
    trapped = bytearray(image)
    for address in re.findall(r"^(\w+) [tTW] (?!data_start)", symbols, re.MULTILINE):
        trapped[int(address, 16)] = BREAKPOINT
    TRAPPED.write_bytes(trapped)


def lift_breakpoint(task: int, image: bytes) -> int:
    """Lets the task go on from the breakpoint that stopped it, and returns where that was."""
    address: int = ptrace(READ_REGISTER, task, PROGRAM_COUNTER, 0) - 1
    # The program is mapped below everything else.
    offset = address - int(Path(f"/proc/{task}/maps").read_text().partition("-")[0], 16)
    with open(f"/proc/{task}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), image[offset : offset + 1], address)
    ptrace(WRITE_REGISTER, task, PROGRAM_COUNTER, address)
    return offset


def functions_called(image: bytes) -> list[int]:
    lab = os.fork()
    if lab == 0:
        ptrace(TRACE_ME, 0, 0, 0)
        os.environ["LAB_CORDON"] = str(TRAPPED)
        os.execl(BUILD / "tests/lab", "lab", "--user", "--", "sh", "-ec", LAUNCHES)
    task, status = os.waitpid(lab, 0)
    ptrace(SET_OPTIONS, lab, 0, FOLLOW_FORKS_AND_EXECS)
    ptrace(CONTINUE, lab, 0, 0)
    called = []
    while task != lab or os.WIFSTOPPED(status):
        task, status = os.waitpid(-1, ALL_CHILDREN)
        if not os.WIFSTOPPED(status):
            continue
        stop = os.WSTOPSIG(status)
        if status >> 8 == signal.SIGTRAP:
            try:
                called.append(lift_breakpoint(task, image))
            except (OSError, ValueError):
                continue  # It has been killed meanwhile.
        ptrace(CONTINUE, task, 0, 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop)
    if status != 0:
        raise SystemExit("order_code: a launch has failed")
    return called


def main() -> None:
    subprocess.run([ROOT / "scripts/build", "cordon", "lab"], check=True)
    image = (BUILD / "cordon").read_bytes()
    plant_breakpoints(image)
    sections = read_sections()
    starts = sorted(sections)
    inside = [at for at in functions_called(image) if at >= starts[0]]
    patterns = dict.fromkeys(sections[starts[bisect.bisect(starts, at) - 1]] for at in inside)
    (ROOT / "src/cmake/launch_order.ld").write_text(
        "/* Written by scripts/order_code.py. A name that is stale or missing only costs time. */\n"
        "SECTIONS { .text.launch : {\n" + "\n".join(patterns) + "\n} } INSERT BEFORE .text;\n"
    )


main()
