"""A real git repository, served on loopback by git's own HTTP backend."""

import base64
import gzip
import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from tests.sync.loopback import Loopback, Reply


class GitServer(Loopback):
    """The repository is at `repository`. Set `login` to `user:password` to require it."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.work, self.login = Path(self._folder.name, "shop"), None
        self.work.mkdir()
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": self._folder.name,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.git("init", "--initial-branch=main")
        super().__enter__()
        self.repository = f"{self.url}/shop"
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._folder.cleanup()

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(
            command, cwd=self.work, env=self._environment, text=True
        ).strip()

    def commit(self, files):
        """Each value is text, bytes, a Path to link to, or None to delete. Returns the commit."""
        for name, content in files.items():
            path = self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    @property
    def downloads(self):
        return sum(b"command=fetch" in _body(request) for request in self.requests)

    @property
    def listings(self):
        return sum(b"command=ls-refs" in _body(request) for request in self.requests)

    def answer(self, request):
        wanted = self.login and f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if wanted and request.headers["Authorization"] != wanted:
            return Reply(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        variables = {
            "GIT_PROJECT_ROOT": self._folder.name,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"],
            input=_body(request),
            env=self._environment | variables,
            capture_output=True,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(int(headers.pop("Status", "200")[:3]), body, headers)


def _body(request):
    zipped = request.headers["Content-Encoding"] == "gzip"
    return gzip.decompress(request.body) if zipped else request.body
