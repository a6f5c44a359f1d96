"""Each real agent under its shipped profile, as docs/agents.md tells people to run it."""

import json
import re
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

import company
import developer
import mcp_servers
from developer import Terminal, requests, run
from machine import HOME, WORKSPACE
from mock_model import ANSWER, CHATGPT_TOKEN, EDITED_FILE, EDITED_TEXT, LOGIN_TOKEN, STREAMS

RANDOM = "Zq8xKw3Vn5Tb7Yd2Mf9Rg4Hj6Lp1Sc0Ue"
ANTHROPIC_KEY = f"sk-ant-api03-{RANDOM}"
CLAUDE = "claude -p hello --dangerously-skip-permissions"
COPILOT = "copilot --allow-all-tools --model gpt-5.4 -p hello"
UP, DOWN = "\x1b[A", "\x1b[B"
POINTER = "\u276f"
MANUAL = Path(__file__).parents[2] / "docs/agents.md"


class AgentTest(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        developer.start_afresh()

    def succeed(self, line: str, text: str = "", **variables: str) -> str:
        result = run(line, text, **variables)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def terminal(self, line: str, **variables: str) -> Terminal:
        terminal = Terminal(line, **variables)
        self.addCleanup(terminal.close)
        return terminal

    def check_model_got(self, host: str, key: str) -> None:
        sent = [it for it in requests() if it["url"].endswith(tuple(STREAMS))]
        self.assertGreaterEqual(len(sent), 3)
        for request in sent:
            self.assertEqual(request["url"].split("/")[0], host)
            self.assertIn(key, json.dumps(request["headers"]))
            self.assertNotIn(RANDOM, request["body"])

    def check_work(self) -> str:
        """Returns what the agent's shell could find out."""
        self.assertEqual((WORKSPACE / EDITED_FILE).read_text(), EDITED_TEXT)
        seen = (WORKSPACE / "seen.txt").read_text(errors="replace")
        self.assertTrue(seen.endswith("end\n"))
        self.assertNotIn(RANDOM, seen)
        self.assertEqual(
            subprocess.run(["grep", "-rl", RANDOM, HOME / ".local"], check=False).returncode, 1
        )
        return seen

    def check_run(self, command: str, host: str, key: str, variable: str = "") -> None:
        line = f"cordon run --profile {command.split()[0]} -- {command}"
        result = run(line, **({variable: key} if variable else {}))
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn(ANSWER, result.stdout)
        self.assertNotIn("cordon:", result.stderr)
        self.check_model_got(host, key)
        # The search does find the variable, with its placeholder.
        self.assertIn(f"{variable}=", self.check_work())


class WithAKey(AgentTest):
    def test_claude(self) -> None:
        self.check_run(CLAUDE, "api.anthropic.com", ANTHROPIC_KEY, "ANTHROPIC_API_KEY")

    def test_codex(self) -> None:
        self.check_run("codex exec hello", "api.openai.com", f"sk-proj-{RANDOM}", "CODEX_API_KEY")

    def test_gemini(self) -> None:
        command = "gemini --yolo --model gemini-2.5-pro -p hello"
        host = "generativelanguage.googleapis.com"
        self.check_run(command, host, f"AIza{RANDOM}", "GEMINI_API_KEY")

    def test_opencode(self) -> None:
        self.check_run(
            "opencode run hello", "api.anthropic.com", ANTHROPIC_KEY, "ANTHROPIC_API_KEY"
        )

    def test_copilot(self) -> None:
        host = "api.individual.githubcopilot.com"
        self.check_run(COPILOT, host, f"github_pat_{RANDOM}", "COPILOT_GITHUB_TOKEN")

    def test_a_placeholder_that_codex_has_stored_works_in_later_runs(self) -> None:
        key = f"sk-proj-{RANDOM}"
        log_in = "sh -c 'printenv OPENAI_API_KEY | codex login --with-api-key'"
        self.succeed(f"cordon run --profile codex -- {log_in}", OPENAI_API_KEY=key)
        self.check_run("codex exec hello", "api.openai.com", key, "OPENAI_API_KEY")


class WithALogin(AgentTest):
    def test_claude(self) -> None:
        terminal = self.terminal("cordon run --profile claude -- claude auth login")
        terminal.expect("Paste code here")
        terminal.expect("Login successful", "code#state\r")
        self.assertEqual(terminal.wait(), 0)
        self.check_run(CLAUDE, "api.anthropic.com", LOGIN_TOKEN)
        self.assertFalse((HOME / ".claude").exists())

    def test_codex(self) -> None:
        self.assertIn(
            "CODE-1234", self.succeed("cordon run --profile codex -- codex login --device-auth")
        )
        self.check_run(
            "codex exec --disable enable_request_compression hello", "chatgpt.com", CHATGPT_TOKEN
        )

    def test_copilot(self) -> None:
        terminal = self.terminal("cordon run --profile copilot -- copilot login --device-code")
        terminal.expect("CODE-1234")
        terminal.expect("plaintext config file")
        terminal.expect("Signed in", "y\r")
        self.assertEqual(terminal.wait(), 0)
        self.check_run(COPILOT, "api.individual.githubcopilot.com", LOGIN_TOKEN)


class WithADraft(AgentTest):
    def review(self) -> None:
        self.assertFalse((WORKSPACE / EDITED_FILE).exists())
        self.assertIn(f"+{EDITED_TEXT}", self.succeed("cordon diff"))
        self.succeed("cordon apply")
        self.check_work()

    def test_codex(self) -> None:
        line = "cordon run --profile codex --workspace review -- codex exec hello"
        self.succeed(line, CODEX_API_KEY=f"sk-proj-{RANDOM}")
        self.review()

    def test_claude_on_a_terminal(self) -> None:
        settings = {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}}
        (WORKSPACE / ".claude").mkdir()
        (WORKSPACE / ".claude/settings.json").write_text(json.dumps(settings))
        line = "cordon run --profile claude --workspace review -- claude"
        terminal = self.terminal(line, ANTHROPIC_API_KEY=ANTHROPIC_KEY)
        terminal.expect("Choose the text style")
        terminal.expect("No .recommended", "\r")
        terminal.expect(POINTER, UP)
        terminal.expect("Security notes", "\r")
        terminal.expect("Yes, I trust this folder", "\r")
        terminal.expect(POINTER, DOWN)
        terminal.expect("shift.tab", "\r")
        terminal.expect("hello", "hello")
        terminal.expect(ANSWER, "\r")
        terminal.wait("\x03")
        self.check_model_got("api.anthropic.com", ANTHROPIC_KEY)
        self.assertNotIn("blocked", terminal.text())
        self.review()

        # The home remembers the answers, that about the key included.
        again = self.terminal(line, ANTHROPIC_API_KEY=ANTHROPIC_KEY)
        again.expect("shift.tab")


class McpServers(AgentTest):
    def test_the_manuals_configuration(self) -> None:
        mcp_servers.publish()
        (HOME / "private").touch()
        (configuration,) = re.findall(
            r'```json\n(\{\s*"mcpServers".*?)```', MANUAL.read_text(), re.S
        )
        servers = json.loads(configuration)["mcpServers"]
        variables = {"SSL_CERT_FILE": str(company.AUTHORITY), "NOTES_TOKEN": RANDOM}
        ask = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) + "\n"
        for server in servers.values():
            words = [server["command"], *server["args"]]
            for starts in [1, 2]:
                answer = json.loads(self.succeed(shlex.join(words), ask, **variables))
                self.assertEqual(
                    answer["result"]["tools"][0]["description"], f"starts={starts} private=0"
                )
            unconfined = shlex.join(words[words.index("--") + 1 :])
            self.assertIn("private=1", self.succeed(unconfined, ask, **variables))

        trust = {"projects": {str(WORKSPACE): {"hasTrustDialogAccepted": True}}}
        (HOME / ".claude.json").write_text(json.dumps(json.loads(configuration) | trust))
        listed = self.succeed("claude mcp list", "", **variables)
        self.assertEqual(listed.count("Connected"), len(servers), listed)


if __name__ == "__main__":
    developer.set_up()
    result = unittest.main(exit=False, verbosity=2).result
    failed = len(result.failures) + len(result.errors)
    print(f"{result.testsRun - failed} passed, {failed} failed", file=sys.stderr)
    sys.exit(failed > 0)
