"""A code interpreter for several tenants. Each has a sandbox and a directory of its own.

python3 code_interpreter.py DIRECTORY
"""

import asyncio
import sys
from pathlib import Path

from cordon_sandbox import AsyncSandbox


async def serve(directory: Path, cells: list[str]) -> list[str]:
    """Runs a tenant's cells in turn. Its files last from one to the next."""
    directory.mkdir(parents=True, exist_ok=True)
    answers = []
    async with AsyncSandbox(cwd=directory, network="none") as box:
        for cell in cells:
            await box.write_file("/tmp/cell.py", cell)
            result = await box.exec(["python3", "/tmp/cell.py"], timeout=60, max_output_size=10_000)
            answer = result.stdout if result.success else result.stderr.strip().rpartition("\n")[2]
            answers.append(
                f"{directory.name}: {'timed out' if result.timed_out else answer.strip()}"
            )
    return answers


async def main(root: Path) -> None:
    tenants = {
        "ada": ["print(open('notes', 'w').write('42'))", "print(open('notes').read())"],
        "bob": ["print(6 * 7)", "import os; print(os.listdir('../ada'))"],
    }
    for answers in await asyncio.gather(*(serve(root / name, tenants[name]) for name in tenants)):
        print(*answers, sep="\n")


asyncio.run(main(Path(sys.argv[1])))
