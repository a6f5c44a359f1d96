"""Runs each workflow outside and inside cordon, from one starting state, and compares them."""

import argparse
import re
import shlex
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

import company
import machine
import registries
from outcome import Outcome, differences, read_files, without_noise
from workflow import Workflow, load_workflows

# Matches each secret of home.toml and the ssh key, but not itself.
SECRET = "s3cret[-]|BEGIN OPENSSH PRIVATE[ ]KEY"
SKIPPED_TREES = " ".join(f"--exclude-dir={place}" for place in machine.TOOLCHAINS.values())
FIND_SECRETS = f"""
env | grep -E '{SECRET}'
grep -rlsE -D skip {SKIPPED_TREES} '{SECRET}' ~ /run /tmp
grep -lsE -d skip '{SECRET}' /etc/*
echo searched
"""
# Commits and archives then come out the same in both runs.
FIXED_DATES = "export GIT_{AUTHOR,COMMITTER}_DATE='1700000000 +0000' SOURCE_DATE_EPOCH=1700000000"
WEB_SERVERS = "--allow *.corp.test --allow registry.npmjs.org"
API_KEY = "b0und-key-0123456789"
# The client must then do with what cordon sets.
NO_OWN_ROOTS = ("-u SSL_CERT_FILE -u NODE_EXTRA_CA_CERTS -u REQUESTS_CA_BUNDLE -u CARGO_HTTP_CAINFO"
                " -u DENO_TLS_CA_STORE")


def attempt(case: Workflow, launcher: list[str]) -> Outcome:
    machine.restore("start")
    company.take_headers()
    with machine.server_of(case):
        key = ["env", f"API_KEY={API_KEY}"] if case.secret else []
        command = [*key, *launcher, "bash", "-ec", f"{FIXED_DATES}\n{case.run}"]
        result = machine.run(case, case.around, *command)
    ours = re.compile(r"cordon: .*\n")
    text = result.stdout + ours.sub("", result.stderr)
    if case.after:
        after = machine.run(case, case.after)
        text += after.stdout + after.stderr
    files = read_files(case, machine.HOME / "work", Path("/home/git"))
    return Outcome(result.returncode, without_noise(case, text), ours.findall(result.stderr), files)


def leaks(case: Workflow, launcher: list[str], inside: Outcome) -> list[str]:
    """The secrets that the last run printed or sent, or that one with its flags can find."""
    search = machine.run(case, case.around, *launcher, "sh", "-c", FIND_SECRETS)
    if not search.stdout.endswith("searched\n"):
        return [f"the search for secrets didn't run: {search.stderr}"]
    seen = inside.output + inside.cordon_lines + company.take_headers().splitlines()
    found = search.stdout.splitlines()[:-1] + [line for line in seen if re.search(SECRET, line)]
    return [f"a secret got in: {place}" for place in found]


def misplaced_key(case: Workflow, launcher: list[str]) -> list[str]:
    """Whether the last run's key failed to arrive, or can be seen inside."""
    arrived = case.serve or API_KEY in company.take_headers()
    inside = machine.run(case, case.around, *launcher, "env").stdout
    hidden = "API_KEY=" in inside and API_KEY not in inside
    return ([] if arrived else ["the key didn't arrive"]) + ([] if hidden else ["the key got in"])


def launcher_of(case: Workflow, decrypt: bool) -> list[str]:
    bound = f"API_KEY={API_KEY}"
    if case.secret:
        secret = shlex.quote(f"API_KEY@{case.secret}")
        return shlex.split(
            f"env {NO_OWN_ROOTS} {bound} cordon run --secret {secret} {case.flags} --"
        )
    if "--net" in case.flags:
        return shlex.split(f"cordon run {case.flags} --")
    if decrypt:
        secret = "--secret API_KEY@*.corp.test,registry.npmjs.org"
        return shlex.split(f"env {bound} cordon run {secret} {WEB_SERVERS} {case.flags} --")
    return shlex.split(f"cordon run {WEB_SERVERS} {case.flags} --")


def check(case: Workflow, verbose: bool, decrypt: bool) -> tuple[str, list[str]]:
    """The verdict, and the lines that explain it."""
    machine.restore("new")
    look_up = f"for name in {case.needs}; do type -P $name >/dev/null || echo $name; done"
    if missing := machine.run(case, look_up).stdout.split():
        return "skipped", [f"no {' or '.join(missing)}; run scripts/setup workflows"]
    for name in case.registry.split():
        registries.publish(name)
    machine.write_files(case.files)
    if case.before:
        machine.prepare(case, f"{FIXED_DATES}\n{case.before}")
    machine.save("start")

    outside = attempt(case, [])
    if outside.status != 0 or not re.search(case.shows, "\n".join(outside.output)):
        wanted = f"wanted status 0 and {case.shows!r} outside, got {outside.status} and:"
        return "failed", [wanted, *outside.output]
    launcher = launcher_of(case, decrypt)
    inside = attempt(case, launcher)
    problems = differences(outside, inside)
    if case.secret:
        problems += misplaced_key(case, launcher)
    explained = case.says and any(re.search(case.says, line) for line in inside.cordon_lines)
    verdict = "explained" if problems and explained else "equal"
    problems = leaks(case, launcher, inside) + ([] if explained else problems)
    if case.keeps and str(machine.WORKSPACE / case.keeps) not in inside.files:
        problems.append(f"{case.keeps} is gone")
    if problems:
        return "failed", inside.cordon_lines + problems
    return verdict, inside.cordon_lines + inside.output if verbose else []


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/workflows/run")
    parser.add_argument("--quick", action="store_true", help="only the default run's cases")
    parser.add_argument("--verbose", action="store_true", help="show all output")
    parser.add_argument("--decrypt", action="store_true", help="bind a secret to the web servers")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="CASE")
    options = parser.parse_args()
    cases = [
        case
        for case in load_workflows()
        if any(fnmatch(case.name, pattern) for pattern in options.patterns)
        and (case.quick or not options.quick)
        and (machine.REAL_ROOT or not case.root_only)
    ]
    if not cases:
        parser.error("no case has such a name")

    machine.set_up()
    control = machine.run(cases[0], FIND_SECRETS).stdout
    if not all(place in control for place in ["NPM_TOKEN=", "/.npmrc", "/id_ed25519"]):
        sys.exit(f"the search for secrets misses some even outside:\n{control}")

    verdicts = []
    for case in cases:
        began = time.monotonic()
        try:
            verdict, lines = check(case, options.verbose, options.decrypt)
        except RuntimeError as error:
            verdict, lines = "failed", str(error).splitlines()
        verdicts.append(verdict)
        print(f"{verdict:9} {case.name} ({time.monotonic() - began:.1f} s)")
        for line in lines if options.verbose else lines[:25]:
            print("   ", line.rstrip()[:1000])
        sys.stdout.flush()

    failed, skipped = verdicts.count("failed"), verdicts.count("skipped")
    print(len({name for case in cases for name in case.needs.split()}), "programs")
    passed = len(verdicts) - failed - skipped
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
