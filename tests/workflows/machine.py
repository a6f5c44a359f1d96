"""The developer's machine: an account, its HOME, and commands run as its owner.

All that a workflow can change lies in /home: the user's files, and the company's repositories.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import company
from workflow import HERE, Workflow

HOME = Path("/home/tester")
WORKSPACE = HOME / "work/app"
SCRATCH = Path("/srv/scratch")
# Where each directory of $BUILD/tools appears in HOME.
TOOLCHAINS = {"workflows": "miniforge3", "workflows-npm": ".npm-global",
              "workflows-python": "python3.13"}
PATIENCE = 180

USER = pwd.getpwnam("tester")
OWNER = f"{USER.pw_uid}:{USER.pw_gid}"
REAL_ROOT = os.geteuid() == 0
TEAM_GID = 4243
AS_USER = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
if REAL_ROOT:
    AS_USER += [f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", f"--groups={TEAM_GID}"]
LOGIN = {
    "HOME": str(HOME),
    "USER": "tester",
    "LOGNAME": "tester",
    "SHELL": "/bin/bash",
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
}

ACCOUNT = f"""
sed -i 's|^tester:.*|tester:*:{OWNER}::{HOME}:/bin/bash|' /etc/passwd
echo team:x:{TEAM_GID}:tester >>/etc/group
mount -t tmpfs tmpfs /etc/profile.d
touch /run/empty
for file in /etc/gitconfig /etc/pip.conf /etc/npmrc; do
  [ ! -e $file ] || mount --bind /run/empty $file
done
mkdir -p /srv/tools {SCRATCH}/users
[ ! -d "$TOOLS" ] || mount --bind -o ro "$TOOLS" /srv/tools
mount --bind {SCRATCH}/users /home
mkdir -p {WORKSPACE} /home/git
"""

KEYS = """
mkdir -m 700 ~/.ssh
ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
ssh-keygen -qt ed25519 -N '' -f /home/git/host_key
cp ~/.ssh/id_ed25519.pub /home/git/authorized_keys
echo "git.corp.test $(cat /home/git/host_key.pub)" >~/.ssh/known_hosts
"""


def set_up() -> None:
    subprocess.run(["sh", "-ec", ACCOUNT], check=True)
    company.start(OWNER, AS_USER)
    write_files(tomllib.loads((HERE / "home.toml").read_text()))
    prepare(Workflow("keys", needs="", run="", shows="", quick=True), KEYS)
    save("new")


def write_files(files: dict[str, str]) -> None:
    for name, text in files.items():
        path = HOME / name[2:] if name.startswith("~/") else WORKSPACE / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o600 if name.startswith("~/") else 0o644)
    subprocess.run(["chown", "-R", OWNER, "/home/git", HOME], check=True)


def save(state: str) -> None:
    shutil.rmtree(SCRATCH / state, ignore_errors=True)
    subprocess.run(["cp", "-a", "/home", SCRATCH / state], check=True)


def restore(state: str) -> None:
    subprocess.run(["sh", "-ec", f"rm -rf /home/*; cp -a {SCRATCH / state}/* /home"], check=True)


def login_shell(case: Workflow, script: str, *arguments: str) -> list[str]:
    """The command for a login shell with its own /tmp, whose processes all end with it."""
    mounts = ["mount -t tmpfs tmpfs /tmp", "mount -t tmpfs tmpfs /var/tmp"]
    for name, place in TOOLCHAINS.items():
        if not case.quick and Path("/srv/tools", name).is_dir():
            mounts.append(f"mount --bind --mkdir -o ro /srv/tools/{name} {HOME / place}")
    shell = shlex.join([*AS_USER, "bash", "-lc", script, "bash", *arguments])
    # The first shell stays as PID 1, which would be deaf to signals as the user's.
    first = "\n".join([*mounts, case.admin, shell, "exit"])
    return ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", first]


def run(case: Workflow, script: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        ["timeout", "--signal=KILL", str(PATIENCE), *login_shell(case, script, *arguments)],
        cwd=WORKSPACE,
        env=LOGIN,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )


def prepare(case: Workflow, script: str) -> None:
    result = run(case, f"set -e; . {HERE}/before.sh\n{script}")
    if result.returncode != 0:
        raise RuntimeError(f"the set-up failed:\n{result.stdout}{result.stderr}")


@contextmanager
def server_of(case: Workflow) -> Iterator[None]:
    if not case.serve:
        yield
        return
    script = f"set -e; cd /tmp; . {HERE}/before.sh\n{case.serve}"
    command = company.ENTER + login_shell(case, script)
    log = SCRATCH / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd="/", env=LOGIN, stdout=output, stderr=output)
    try:
        company.wait_for(case.port, server)
        yield
    except RuntimeError as error:
        raise RuntimeError(f"{error}\n{log.read_text()}") from None
    finally:
        server.kill()
        server.wait()
        company.wait_until(lambda: not company.listens(case.port))
