"""What an entry in cases/*.toml may say."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Workflow:
    name: str
    # The programs that it exercises. If one is missing, the case is skipped.
    needs: str
    # The work: a bash script, run once outside and once inside.
    run: str
    # A pattern that the output outside must hold, so that two equal failures can't pass.
    shows: str
    # Part of the default test run, and so without the toolchains in HOME.
    quick: bool = False
    # Left out unless real root started the suite.
    root_only: bool = False

    # The starting state, made in this order. Paths start in the workspace, or with "~/".
    registry: str = ""
    files: dict[str, str] = field(default_factory=dict)
    before: str = ""

    # Around each of the two runs.
    serve: str = ""  # a server on the company's host,
    port: int = 0  # and the TCP port to wait for
    admin: str = ""  # mounts that only this run sees
    around: str = '"$@"'  # the user's own shell, in which "$@" is the run
    after: str = ""  # always outside; its output is compared too

    # For `cordon run`, which may reach the company's web servers in any case.
    flags: str = ""
    # A rule to which $API_KEY is bound. Its value must reach the web server, and not the command.
    secret: str = ""
    # The results may differ if cordon prints a line that holds this pattern.
    says: str = ""
    # A file of the workspace that must survive even then.
    keeps: str = ""
    # Output that differs between any two runs, as a pattern, and files that do, as globs.
    noise: str = ""
    volatile: str = ""


def load_workflows() -> list[Workflow]:
    return [
        Workflow(name, **keys)
        for path in sorted(HERE.glob("cases/*.toml"))
        for name, keys in tomllib.loads(path.read_text()).items()
    ]
