"""A stand-in for the Hugging Face hub on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.gated, self.fetched = {}, set(), []
        self.flowing = threading.Event()  # cleared, the weights stall half way
        self.flowing.set()

    def handle_error(self, request, client_address):
        """A cancelled download hangs up."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        repository = "/".join(path[:2])
        folder = self.server.repositories.get(repository)
        if folder is None:
            return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if path[2:] == ["refs"]:
            names = [name.partition("@")[2] or "main" for name in self.server.repositories]
            branches = [{"name": name, "ref": name, "targetCommit": COMMIT} for name in names]
            return self.answer(200, json.dumps({"branches": branches, "tags": [], "converts": []}).encode())
        commit = COMMIT
        if (revision := "".join(path[3:4])) not in ("", "main", COMMIT):
            folder, commit = (
                self.server.repositories.get(f"{repository}@{revision}"),
                hashlib.sha1(revision.encode()).hexdigest(),
            )
            if folder is None:
                return self.answer(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if self.path.startswith("/api"):
            files = [{"rfilename": file.name} for file in folder.iterdir()]
            return self.answer(200, json.dumps({"id": repository, "sha": commit, "siblings": files}).encode())
        if repository in self.server.gated:
            return self.answer(401, b"{}", {"X-Error-Code": "GatedRepo"})
        content = (folder / path[-1]).read_bytes()
        self.server.fetched.append(path[-1])
        return self.answer(200, content, {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": commit})

    do_HEAD = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2])
            if self.path.endswith(".safetensors"):
                self.server.flowing.wait(30)
            self.wfile.write(body[len(body) // 2 :])
