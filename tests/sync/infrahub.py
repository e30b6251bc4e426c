"""A stand-in for Infrahub, whose server needs Neo4j and more. The real SDK checks it."""

import hashlib
import json
import re
import secrets
import uuid
from datetime import UTC, datetime

from graphql import build_schema, graphql_sync

from tests.sync.loopback import Loopback, Reply

SCHEMA = build_schema("""
type Text { value: String }
type CoreArtifact {
  id: String!, name: Text, status: Text, checksum: Text, storage_id: Text, content_type: Text
}
type Edge { node: CoreArtifact }
type Page { count: Int!, edges: [Edge!]! }
type Query { CoreArtifact(name__value: String, offset: Int, limit: Int): Page! }
""")
FOUNDED = datetime(2020, 1, 1, tzinfo=UTC)
"""When every branch began. It keeps no history, so each valid `at` reads the present."""


def rest_error(status, message, headers=None):
    error = {"message": message, "extensions": {"code": status}}
    return Reply(status, {"data": None, "errors": [error]}, headers or {})


class Infrahub(Loopback):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.branches, self.storage = {"main": {}}, {}
        self.anonymous, self.api_keys, self.users, self.tokens = True, set(), {}, set()
        self.sessions = set()  # Infrahub stores a node for each login, until its logout

    def publish(self, id, content, name="web", branch="main", status="Ready"):
        """Returns the checksum. Without content the artifact has none, and no storage id."""
        checksum = storage_id = None
        if content is not None:
            content = content.encode() if isinstance(content, str) else content
            checksum, storage_id = hashlib.md5(content).hexdigest(), str(uuid.uuid4())
            self.storage[storage_id] = content
        values = {"name": name, "status": status, "checksum": checksum, "storage_id": storage_id}
        self.branches.setdefault(branch, {})[id] = values | {"content_type": "application/yaml"}
        return checksum

    def withdraw(self, id, branch="main"):
        del self.branches[branch][id]

    @property
    def downloads(self):
        return sum(request.path.startswith("/api/storage/") for request in self.requests)

    @property
    def listings(self):
        return sum(request.path.startswith("/graphql") for request in self.requests)

    def answer(self, request):
        if (request.method, request.path) == ("POST", "/api/auth/login"):
            return self._log_in(**json.loads(request.body))
        if refusal := self._refusal(request.headers):
            return refusal
        if (request.method, request.path) == ("POST", "/api/auth/logout"):
            self.sessions.remove(request.headers["Authorization"].removeprefix("Bearer "))
            return Reply(200, b"null")
        if request.method == "POST" and (match := re.fullmatch("/graphql(?:/(.+))?", request.path)):
            return self._query(match[1] or "main", request)
        content = self.storage.get(request.path.removeprefix("/api/storage/object/"))
        return rest_error(404, "Not found") if content is None else Reply(200, content)

    def _log_in(self, username, password):
        if username not in self.users:
            return rest_error(404, "That login user doesn't exist")
        if password != self.users[username]:
            return rest_error(401, "Incorrect password")
        self.tokens.add(token := secrets.token_hex())
        self.sessions.add(token)
        return Reply(200, {"access_token": token, "refresh_token": secrets.token_hex()})

    def _refusal(self, headers):
        if key := headers["X-INFRAHUB-KEY"]:
            return None if key in self.api_keys else rest_error(401, "Invalid token")
        if bearer := headers["Authorization"]:
            valid = bearer.removeprefix("Bearer ") in self.tokens
            return None if valid else rest_error(401, "Expired Signature")
        return None if self.anonymous else rest_error(401, "Authentication is required")

    def _query(self, branch, request):
        if branch not in self.branches:
            return Reply(404, {"errors": [f"Branch: {branch} not found."]})
        if (at := request.query.get("at")) and not re.fullmatch(r"(\d+[smh])+", at):
            try:
                if datetime.fromisoformat(at).astimezone(UTC) < FOUNDED:
                    return rest_error(422, "Requested time is before the branch was created")
            except ValueError:
                return rest_error(400, f"Invalid time format for {at}")

        def page(_info, name__value=None, offset=0, limit=None):
            nodes = [
                {"id": id} | {key: {"value": value} for key, value in values.items()}
                for id, values in sorted(self.branches[branch].items())
                if name__value in (None, values["name"])
            ]
            return {"count": len(nodes), "edges": [{"node": n} for n in nodes[offset:][:limit]]}

        body = json.loads(request.body)
        result = graphql_sync(
            SCHEMA, body["query"], {"CoreArtifact": page}, variable_values=body.get("variables")
        )
        return Reply(200, result.formatted)
