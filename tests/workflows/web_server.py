"""The company's web server: the files in www/HOST, and git with LFS for /home/git.

Only locked.corp.test asks for credentials. It writes each request's headers to headers.log.
"""

import json
import os
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

REPOSITORIES = Path("/home/git")
TYPES = {".html": "text/html", ".json": "application/json"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        with open("headers.log", "a") as log:
            log.write(str(self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        if self.headers["Host"] == "locked.corp.test" and "Authorization" not in self.headers:
            self.answer(b"{}", "application/json", 401)
        elif "/lfs/" in path:
            self.serve_lfs(path.split("/")[-1], body)
        elif self.headers["Host"] == "git.corp.test":
            self.serve_git(path, query, body)
        else:
            self.serve_file(Path("www", self.headers["Host"], unquote(path).lstrip("/")))

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def serve_file(self, path: Path) -> None:
        path = next(path.glob("index.*"), path)
        if path.is_file():
            self.answer(path.read_bytes(), TYPES.get(path.suffix, "application/octet-stream"))
        else:
            self.answer(b"{}", "application/json", 404)

    def serve_git(self, path: str, query: str, body: bytes) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(REPOSITORIES),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "anyone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=variables)
        head, _, content = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(content, fields.get("Content-Type", ""), int(fields.get("Status", "200")[:3]))

    def serve_lfs(self, name: str, body: bytes) -> None:
        stored = REPOSITORIES / f"lfs-{name}"
        if name == "batch":
            request = json.loads(body)
            for item in request["objects"]:
                link = {"href": f"https://git.corp.test/lfs/{item['oid']}"}
                item["actions"] = {request["operation"]: link}
            reply = json.dumps({"objects": request["objects"]})
            self.answer(reply.encode(), "application/vnd.git-lfs+json")
        elif self.command == "PUT":
            stored.write_bytes(body)
            self.answer(b"", "text/plain")
        else:
            self.serve_file(stored)

    def answer(self, body: bytes, content_type: str, status: int = 200) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """Clients hang up at any point. One that needed the answer says so itself."""


def serve_forever(handler: type[Handler]) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    server = Server(("", 443), handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    serve_forever(Handler)
