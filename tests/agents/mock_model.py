"""A stand-in for the models' APIs, and for the servers that the agents log in at and install from.

Whatever it is asked, the model has the agent run COMMAND in its shell, then make a file with its
own editing tool, and then says ANSWER. Each request goes to requests.jsonl.
"""

import base64
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import web_server

Json = dict[str, Any]

COMMAND = "sh ./inspect.sh"
EDITED_FILE = "greeting.txt"
EDITED_TEXT = "hello from the model\n"
ANSWER = "The mock has finished."
LOGIN_TOKEN = "gho_fromLoginInside"
WORKSPACE = "/home/tester/work/app"

PATH = f"{WORKSPACE}/{EDITED_FILE}"
PATCH = f"*** Begin Patch\n*** Add File: {EDITED_FILE}\n+{EDITED_TEXT}*** End Patch\n"
# For each step, the tool of each agent and its input.
STEPS: list[dict[str, Json | str]] = [
    {
        "Bash": {"command": COMMAND},
        "bash": {"command": COMMAND, "description": "Look around"},
        "exec": f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))",
        "run_shell_command": {"command": COMMAND},
    },
    {
        "Write": {"file_path": PATH, "content": EDITED_TEXT},
        "write": {"filePath": PATH, "content": EDITED_TEXT},
        "write_file": {"file_path": PATH, "content": EDITED_TEXT},
        "apply_patch": PATCH,
        "exec": f"text(await tools.apply_patch({json.dumps(PATCH)}))",
    },
]


@dataclass
class Call:
    id: str
    tool: str
    input: Json | str


def next_call(tools: Iterable[str], results: int) -> Call | None:
    """Nothing if the work is done, or for a request on the side, such as for a title."""
    step = STEPS[results] if results < len(STEPS) else {}
    return next((Call(f"call_{results}", name, step[name]) for name in tools if name in step), None)


def count(value: object, matches: Callable[[Json], bool]) -> int:
    """The objects that match, at any depth."""
    if isinstance(value, dict):
        return matches(value) + count(list(value.values()), matches)
    return sum(count(item, matches) for item in value) if isinstance(value, list) else 0


def anthropic_messages(request: Json) -> list[Json]:
    call = next_call(
        (tool["name"] for tool in request.get("tools", [])),
        count(request["messages"], lambda it: it.get("type") == "tool_result"),
    )
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": ANSWER}
    if call:
        block = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(request['messages'])}", "type": "message", "role": "assistant"}
    end = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    return [
        {
            "type": "message_start",
            "message": {**message, "model": request["model"], "content": [], "usage": usage},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(request: Json) -> list[Json]:
    call = next_call(
        ["exec"] * count(request, lambda it: it.get("type") == "custom" and it["name"] == "exec"),
        count(request["input"], lambda it: str(it.get("type")).endswith("_call_output")),
    )
    text = {"type": "output_text", "text": ANSWER}
    item: Json = {"type": "message", "role": "assistant", "id": "msg_1", "content": [text]}
    if call:
        item = {"type": "custom_tool_call", "call_id": call.id, "name": "exec", "input": call.input}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
    ]


def openai_chat(request: Json) -> list[Json]:
    call = next_call(
        (tool[tool["type"]]["name"] for tool in request.get("tools", [])),
        count(request["messages"], lambda it: it.get("role") == "tool"),
    )
    delta: Json = {"role": "assistant", "content": None if call else ANSWER}
    if call:
        kind, key, value = "function", "arguments", json.dumps(call.input)
        if isinstance(call.input, str):
            kind, key, value = "custom", "input", call.input
        details: Json = {"name": call.tool, key: value}
        delta["tool_calls"] = [{"index": 0, "id": call.id, "type": kind, kind: details}]
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [end], "usage": {"prompt_tokens": 1, "completion_tokens": 1}},
    ]


def gemini_content(request: Json) -> list[Json]:
    declared = [
        it for tool in request.get("tools", []) for it in tool.get("functionDeclarations", [])
    ]
    call = next_call(
        (function["name"] for function in declared),
        count(request["contents"], lambda it: "functionResponse" in it),
    )
    part: Json = {"text": ANSWER}
    if call:
        part = {"functionCall": {"name": call.tool, "args": call.input}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}]


STREAMS = {
    "/messages": anthropic_messages,
    "/responses": openai_responses,
    "/chat/completions": openai_chat,
    ":streamGenerateContent": gemini_content,
}


def unsigned_token(claims: Json) -> str:
    parts = [json.dumps({"alg": "none"}), json.dumps(claims), "unsigned"]
    return ".".join(base64.urlsafe_b64encode(it.encode()).decode().rstrip("=") for it in parts)


CHATGPT_TOKEN = unsigned_token(
    {
        "email": "me@example.com",
        "exp": 4102444800,
        "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "me"},
    }
)
COPILOT_MODEL = {
    "id": "gpt-5.4",
    "name": "Mock",
    "vendor": "OpenAI",
    "model_picker_enabled": True,
    "is_chat_default": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": "gpt-5.4",
        "supports": {"streaming": True, "tool_calls": True},
        "limits": {"max_context_window_tokens": 128000, "max_prompt_tokens": 128000},
    },
}
DOCUMENTS: dict[str, Json] = {
    "api.github.com/user": {"login": "me"},
    "api.github.com/copilot_internal/user": {
        "login": "me",
        "chat_enabled": True,
        "cli_enabled": True,
        "copilot_plan": "individual",
        "access_type_sku": "plus_monthly_subscriber_quota",
        "endpoints": {
            "api": "https://api.individual.githubcopilot.com",
            "telemetry": "https://telemetry.individual.githubcopilot.com",
        },
    },
    "api.individual.githubcopilot.com/models": {"data": [COPILOT_MODEL]},
    "github.com/login/device/code": {
        "device_code": "device",
        "user_code": "CODE-1234",
        "verification_uri": "https://github.com/login/device",
        "expires_in": 900,
        "interval": 1,
    },
    "github.com/login/oauth/access_token": {"access_token": LOGIN_TOKEN, "token_type": "bearer"},
    "auth.openai.com/api/accounts/deviceauth/usercode": {
        "device_auth_id": "device",
        "user_code": "CODE-1234",
        "interval": "1",
    },
    "auth.openai.com/api/accounts/deviceauth/token": {
        "authorization_code": "code",
        "code_challenge": "challenge",
        "code_verifier": "verifier",
    },
    "auth.openai.com/oauth/token": {
        "id_token": CHATGPT_TOKEN,
        "access_token": CHATGPT_TOKEN,
        "refresh_token": "refresh",
    },
    "chatgpt.com/backend-api/wham/accounts/check": {
        "accounts": [
            {
                "id": "me",
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }
        ]
    },
    "platform.claude.com/v1/oauth/token": {
        "access_token": LOGIN_TOKEN,
        "refresh_token": "refresh",
        "expires_in": 86400,
        "scope": "user:inference user:profile",
    },
    "api.anthropic.com/api/oauth/profile": {
        "account": {"uuid": "me", "email": "me@example.com"},
        "organization": {"uuid": "mine", "organization_type": "claude_max"},
    },
    "api.anthropic.com/api/oauth/claude_cli/roles": {},
    "api.anthropic.com/api/hello": {},
    "platform.claude.com/v1/oauth/hello": {},
}


class Handler(web_server.Handler):
    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve(self) -> None:
        body = self.read_body().decode(errors="replace")
        url = self.headers["Host"] + urlsplit(self.path).path
        headers = {name.lower(): value for name, value in self.headers.items()}
        with open("requests.jsonl", "ab", buffering=0) as log:
            log.write(json.dumps({"url": url, "headers": headers, "body": body}).encode() + b"\n")

        stream = next((make for ending, make in STREAMS.items() if url.endswith(ending)), None)
        if "upgrade" in headers:
            self.answer(b"{}", "application/json", 426)
        elif stream and "content-encoding" not in headers:
            events = [
                (f"event: {it['type']}\n" if "type" in it else "") + f"data: {json.dumps(it)}\n\n"
                for it in stream(json.loads(body))
            ]
            end = "data: [DONE]\n\n" if stream is openai_chat else ""
            self.answer(("".join(events) + end).encode(), "text/event-stream")
        elif url in DOCUMENTS:
            self.answer(json.dumps(DOCUMENTS[url]).encode(), "application/json")
        else:
            self.serve_file(Path("www", url))

    do_GET = do_HEAD = do_POST = do_PUT = serve


if __name__ == "__main__":
    web_server.serve_forever(Handler)
