"""The action and the `shell:` line, run by act with this machine as a self-hosted runner."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
ACTION = HERE / "../../src/ci/github"
TOOLS = Path(os.environ["TOOLS"])

# Every way in which a step can command the runner.
STEER = """
echo "BY_FILE_$1=1" >>"$GITHUB_ENV"
echo "/$1/file" >>"$GITHUB_PATH"
printf 'wanted<<END\\none\\nsmuggled=1\\nEND\\nunwanted=1\\n' >>"$GITHUB_OUTPUT"
echo "::add-path::/$1/command"
echo "::set-output name=command::1"
echo "##[set-output name=old]1" >&2
echo "::add-mask::secret-of-$1%0A::add-path::/$1/masked"
echo "::add-mask::word-of-$1"
"""


def tool(name):
    if not (TOOLS / name).exists():
        raise unittest.SkipTest(f"{name} is not installed; scripts/setup takes it from conda-forge")
    return TOOLS / name


def act(workflow, *flags):
    """Runs a workflow on a small npm project. Returns the exit code and the log."""
    base = Path(tempfile.mkdtemp(dir=Path.cwd()))
    shutil.copytree(ACTION, base / "cordon/src/ci/github")
    project = base / "project"
    (project / "sub").mkdir(parents=True)
    (project / "sub/file").touch()
    (project / "steer").write_text(STEER)
    package = {"name": "p", "scripts": {"test": "echo seen tested=yes"}}
    (project / "package.json").write_text(json.dumps(package))
    (project / "package-lock.json").write_text('{"lockfileVersion": 3, "packages": {"": {}}}')
    done = subprocess.run(
        [tool("act"), "push", "--workflows", workflow, "--platform", "ubuntu-24.04=-self-hosted",
         "--local-repository", f"OWNER/cordon@main={base}/cordon", "--no-cache-server",
         "--container-daemon-socket", "-", "--env", "ACTIONS_ALLOW_UNSECURE_COMMANDS=true",
         "--env", "ACTIONS_RUNTIME_TOKEN=runner", *flags],
        cwd=project, env={**os.environ, "OF_MACHINE": "machine", "ACT_DISABLE_VERSION_CHECK": "1"},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, check=False)
    return done.returncode, done.stdout


class Recipe(unittest.TestCase):
    def test_actionlint_accepts_the_workflows_and_the_action(self):
        project = Path(tempfile.mkdtemp(dir=Path.cwd()))
        shutil.copytree(ACTION, project / "action")
        workflows = project / ".github/workflows"
        workflows.mkdir(parents=True)
        (project / ".git").mkdir()
        for source in ACTION / "workflow.yml", HERE / "hostile.yml":
            # actionlint reads only an action that is local.
            text = source.read_text().replace("OWNER/cordon/src/ci/github@main", "./action")
            (workflows / source.name).write_text(text)
        subprocess.run([tool("actionlint")], cwd=project, check=True)

    def test_the_shipped_workflow_passes(self):
        status, log = act(ACTION / "workflow.yml")
        self.assertEqual(status, 0, log)
        self.assertIn("| seen tested=yes", log)

    def test_the_action_unpacks_a_deb(self):
        _, log = act(HERE / "hostile.yml", "--var", f"PACKAGE={next(TOOLS.glob('*.deb'))}")
        self.assertRegex(log, r"seen path=.*/cordon\.\w{6}/bin:")


class ShellLine(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        tarball = next(TOOLS.glob("*.tar.gz"))
        cls.status, cls.log = act(HERE / "hostile.yml", "--var", f"PACKAGE={tarball}")

    def seen(self, name):
        found = re.search(rf"\| seen {name}=(.*)", self.log)
        self.assertTrue(found, self.log)
        return found[1].strip()

    def test_the_action_unpacks_a_tarball(self):
        self.assertRegex(self.seen("path"), r"/cordon\.\w{6}/bin:")

    def test_declared_env_gets_in_and_the_runners_does_not(self):
        self.assertEqual(self.seen("env"), "workflow,step,none,none")
        self.assertEqual(self.seen("named"), "None,step")

    def test_the_step_starts_in_its_directory_and_sees_the_checkout(self):
        self.assertEqual(self.seen("context"), "test,sub,../package.json,{}")

    def test_the_network_is_confined_and_the_summary_says_who_tried_what(self):
        self.assertEqual(self.seen("allowed"), "hello from a.test")
        self.assertEqual(self.seen("blocked"), "refused")
        self.assertIn("`b.test` | not-listed", self.log)

    def test_only_an_unconfined_step_steers_the_runner(self):
        self.assertEqual(self.seen("steered"), "BY_FILE_unconfined")
        self.assertIn("/unconfined/file", self.seen("path"))
        self.assertIn("/unconfined/command", self.seen("path"))
        self.assertNotIn("/confined/", self.seen("path"))
        self.assertIn("ignored what the step wrote to $GITHUB_ENV", self.log)

    def test_a_confined_steps_mask_holds_in_later_steps(self):
        self.assertEqual(self.seen("masked"), "***,word-of-nobody")

    def test_only_named_outputs_are_handed_over(self):
        self.assertEqual(json.loads(self.seen("confined")), {"wanted": "one\nsmuggled=1"})
        self.assertEqual(set(json.loads(self.seen("unconfined"))),
                         {"wanted", "unwanted", "command", "old"})

    def test_a_failing_step_fails_the_job(self):
        self.assertIn("seen path=", self.log)
        self.assertNotIn("| seen pipefail", self.log)
        self.assertNotEqual(self.status, 0)
