"""The driver, called with the shipped config.toml as GitLab Runner's documentation describes."""

import json
import os
import subprocess
import tempfile
import tomllib
import unittest
from pathlib import Path

SHIPPED = Path(__file__).parent / "../../src/ci/gitlab/config.toml"
CUSTOM = tomllib.loads(SHIPPED.read_text())["runners"][0]["custom"]
# Not the runner's present values, which a driver must not assume.
BUILD_FAILURE, SYSTEM_FAILURE = 41, 42
SERVER = "gitlab.private.test"
POLICY = {"network": {"allow": ["a.test", "b.test"], "allowPrivate": ["db.private.test"]},
          "limits": {"timeout": "5m"}}


class Job:
    """The runner's side of one job."""

    def __init__(self, number=1, project=1, policy=POLICY, flags=(), **variables):
        self.temp = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.flags = flags
        (self.temp / "policy.json").write_text(json.dumps(policy))
        (self.temp / "response.json").write_text(json.dumps({
            "id": number, "token": "job-token", "job_info": {"project_id": project},
            "git_info": {"repo_url": f"http://gitlab-ci-token:job-token@{SERVER}/g/p.git"}}))
        self.env = {**os.environ, **{f"CUSTOM_ENV_{k}": v for k, v in variables.items()},
                    "OF_RUNNER": "runner",
                    "BUILD_FAILURE_EXIT_CODE": str(BUILD_FAILURE),
                    "SYSTEM_FAILURE_EXIT_CODE": str(SYSTEM_FAILURE),
                    "BUILD_EXIT_CODE_FILE": str(self.temp / "exit-code"),
                    "JOB_RESPONSE_FILE": str(self.temp / "response.json")}
        self.config = json.loads(self.call("config").stdout)
        self.builds = Path(self.config["builds_dir"])
        self.prepared = self.call("prepare")

    def start(self, stage, *operands):
        args = [str(self.temp / "policy.json") if arg == "/etc/cordon/gitlab.json" else arg
                for arg in CUSTOM[f"{stage}_args"]]
        return subprocess.Popen(
            [Path(CUSTOM[f"{stage}_exec"]).name, *args[:-1], *self.flags, args[-1], *operands],
            cwd=self.temp, env=self.env, text=True, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def call(self, *words):
        process = self.start(*words)
        out, err = process.communicate(timeout=60)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def script(self, text):
        path = Path(tempfile.mkdtemp(dir=self.temp)) / "script."
        path.write_text(f"#!/usr/bin/env bash\nset -eo pipefail\n{text}\nexit 0\n")
        path.chmod(0o700)
        return path

    def run(self, text, stage="step_script"):
        return self.call("run", self.script(text), stage)

    def reaches(self, stage="step_script"):
        hosts = f"a.test b.test c.test db.private.test {SERVER}"
        done = self.run(f"for h in {hosts}; do curl -so /dev/null $h && echo $h || :; done", stage)
        return done.stdout.split() if done.returncode == 0 else done


class Driver(unittest.TestCase):
    def test_a_job_goes_through_every_stage(self):
        job = Job(CI_JOB_IMAGE="node:22")
        self.assertEqual(job.config["driver"]["name"], "cordon")
        self.assertEqual(job.prepared.returncode, 0, job.prepared)
        self.assertIn("CI_JOB_IMAGE is ignored", job.prepared.stderr)
        project = job.builds / "g/p"
        for stage, text in [
                ("prepare_script", "hostname"),
                ("get_sources", f"git init -q {project}; curl -sS {SERVER} >{project}/source"),
                ("build_script", f"cd {project}; git config a.b c; cp source built; chmod 0 .git"),
                ("upload_artifacts_on_success", f"curl -sS -d @{project}/built {SERVER}/echo")]:
            done = job.run(text, stage)
            self.assertEqual(done.returncode, 0, done)
        self.assertEqual(done.stdout, f"hello from {SERVER}")
        self.assertEqual(job.call("cleanup").returncode, 0)
        self.assertFalse(job.builds.exists())

    def test_a_scripts_failure_is_a_build_failure_whatever_its_code(self):
        job = Job()
        for code in 1, SYSTEM_FAILURE, 125, 127:
            self.assertEqual(job.run(f"exit {code}").returncode, BUILD_FAILURE)
            self.assertEqual(int((job.temp / "exit-code").read_text()), code)

    def test_the_runners_own_trouble_is_a_system_failure(self):
        for policy in {"netwrok": {}}, {"filesystem": {"ro": ["/missing"]}}:
            job = Job(policy=policy)
            self.assertEqual(job.prepared.returncode, SYSTEM_FAILURE, job.prepared)
            self.assertEqual(job.run("true").returncode, SYSTEM_FAILURE)

    def test_only_transfers_reach_the_server(self):
        job = Job(flags=["--transfer-allow", "c.test"], CI_SERVER_URL="http://c.test")
        self.assertEqual(job.reaches(), ["a.test", "b.test", "db.private.test"])
        self.assertEqual(job.reaches("get_sources"),
                         ["a.test", "b.test", "c.test", "db.private.test", SERVER])
        offline = Job(policy={"network": {"mode": "none"}}, CI_SERVER_URL="http://c.test")
        self.assertEqual(offline.reaches(), [])
        self.assertEqual(offline.reaches("get_sources"), [SERVER])

    def test_a_runners_secret_serves_scripts_and_is_never_seen(self):
        policy = {"secrets": ["OF_RUNNER@a.test"], "env": {"all": True}}
        use = "echo ${OF_RUNNER-unset}; curl -s https://a.test || :"
        job = Job(policy=policy)
        self.assertRegex(job.run(use).stdout, "^[0-9a-f]{6}\nhello from a.test\n$")
        self.assertEqual(job.run(use, "get_sources").stdout, "unset\n")
        for variables in {"CORDON_SECRETS": "none"}, {"CORDON_NET": "none"}:
            self.assertEqual(Job(policy=policy, **variables).run(use).stdout, "unset\n")
        self.assertIn("hello", Job(policy=policy, CORDON_SECRETS="OF_RUNNER").run(use).stdout)
        self.assertEqual(Job(policy=policy, CORDON_SECRETS="A").run(use).returncode, BUILD_FAILURE)

    def test_variables_narrow_the_policy(self):
        self.assertEqual(Job(CORDON_ALLOW="a.test, db.private.test").reaches(),
                         ["a.test", "db.private.test"])
        self.assertEqual(Job(CORDON_DENY="a.test").reaches(), ["b.test", "db.private.test"])
        self.assertEqual(Job(CORDON_NET="none").reaches(), [])
        public = {"network": {"mode": "public"}}
        narrowed = Job(policy=public, CORDON_ALLOW="c.test,db.private.test")
        self.assertEqual(narrowed.reaches(), ["c.test"])
        slow = Job(CORDON_TIMEOUT="1s")
        self.assertEqual(slow.run("sleep 600").returncode, BUILD_FAILURE)
        self.assertEqual(int((slow.temp / "exit-code").read_text()), 124)

    def test_variables_cannot_widen_it(self):
        for name, value in [("CORDON_ALLOW", "c.test"), ("CORDON_ALLOW", "a.test:22"),
                            ("CORDON_ALLOW", "10.9.0.10:80"), ("CORDON_NET", "host"),
                            ("CORDON_TIMEOUT", "none"), ("CORDON_TIMEOUT", "6m"),
                            ("CORDON_MEMORY", "none"), ("CORDON_PIDS", "100000")]:
            job = Job(**{name: value})
            for done in job.prepared, job.run("echo ran"):
                self.assertEqual((done.returncode, done.stdout), (BUILD_FAILURE, ""), (value, done))
                self.assertIn(name, done.stderr)

    def test_a_job_sees_neither_the_runner_nor_other_jobs(self):
        other = Job(2, project=2)
        other.run("echo theirs >file")
        job = Job(3, flags=["--ro", "/"], CI_JOB_ID="2", CI_PROJECT_ID="2", CI_BUILDS_DIR="/")
        done = job.run(f"echo mine >file; cat file {other.builds}/file {job.temp}/response.json"
                       " || :; echo ${OF_RUNNER:-none}")
        self.assertEqual(done.stdout, "mine\nnone\n", done)

    def test_a_cache_lasts_for_its_project_and_only_its_stages_see_it(self):
        first = Job(4, project=4)
        cache = first.config["cache_dir"]
        first.run(f"echo kept >{cache}/zip", "archive_cache")
        first.call("cleanup")
        second = Job(5, project=4)
        self.assertEqual(second.run(f"cat {cache}/zip", "restore_cache").stdout, "kept\n")
        self.assertEqual(second.run(f"cat {cache}/zip").stdout, "")
        self.assertEqual(Job(6, project=6).run(f"cat {cache}/zip", "restore_cache").stdout, "")

    def test_a_ceiling_binds_the_runners_policy_and_the_way_to_the_server(self):
        ceiling = Path("ceiling.json").absolute()
        flags = ["--ceiling", ceiling]
        policy = {"network": {"allow": ["a.test"]}}
        ceiling.write_text(json.dumps({"network": {"allow": ["a.test"], "allowPrivate": [SERVER]}}))
        self.assertEqual(Job(policy=policy, flags=flags).reaches("get_sources"), ["a.test", SERVER])
        self.assertEqual(Job(flags=flags).prepared.returncode, SYSTEM_FAILURE)
        ceiling.write_text(json.dumps(policy))
        self.assertIn(SERVER, Job(policy=policy, flags=flags).prepared.stderr)

    def test_what_a_job_planted_redirects_nothing(self):
        job = Job()
        shared, private = Path("shared").absolute(), Path("private").absolute()
        shared.mkdir()
        private.mkdir()
        (shared / "link").symlink_to(private)
        (private / "response").write_text((job.temp / "response.json").read_text())
        (private / "script").write_text("true")
        job.flags = ["--rw", shared]
        self.assertEqual(job.call("run", private / "script", "step_script").returncode, 0)
        linked = job.call("run", shared / "link/script", "step_script")
        self.assertEqual(linked.returncode, SYSTEM_FAILURE)
        job.env["BUILD_EXIT_CODE_FILE"] = str(shared / "link/code")
        self.assertIn("is a link", job.run("exit 3").stderr)
        job.flags += ["--state", shared / "link/state"]
        self.assertEqual(job.call("prepare").returncode, SYSTEM_FAILURE)
        job.flags = ["--rw", shared]
        job.env["JOB_RESPONSE_FILE"] = str(shared / "link/response")
        self.assertEqual(job.run("true").returncode, SYSTEM_FAILURE)
        self.assertEqual(sorted(os.listdir(private)), ["response", "script"])

    def test_a_full_disk_is_named(self):
        job = Job()
        with open("/dev/full", "w") as full:
            done = subprocess.run(["cordon", "gitlab-driver", "config"], env=job.env, stdout=full,
                                  stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, SYSTEM_FAILURE)
        self.assertIn("No space left", done.stderr)
        job.env["BUILD_EXIT_CODE_FILE"] = "/dev/full"
        done = job.run("exit 3")
        self.assertEqual(done.returncode, BUILD_FAILURE)
        self.assertIn("$BUILD_EXIT_CODE_FILE /dev/full: No space left", done.stderr)

    def test_fail_on_denied(self):
        job = Job(flags=["--fail-on-denied"])
        self.assertEqual(job.run("curl -s a.test").returncode, 0)
        self.assertEqual(job.run("curl -s c.test || :").returncode, BUILD_FAILURE)

    def test_cancelling_reaches_the_script(self):
        job = Job()
        script = job.script("trap 'echo tidied; exit 1' TERM; echo ready; sleep 600 & wait")
        process = job.start("run", script, "step_script")
        self.assertEqual(process.stdout.readline(), "ready\n")
        process.terminate()
        self.assertEqual(process.communicate(timeout=60)[0], "tidied\n")
        self.assertEqual(process.returncode, BUILD_FAILURE)
