"""A PostgreSQL database and its owner role, on behalf of one Kubernetes object."""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

try:
    import psycopg

    from ..module_utils.postgres_claim import Claim
    from ..module_utils.postgres_connection import connect
    from ..module_utils.postgres_marker import Holder
    from ..module_utils.postgres_server import NotYet, Refusal, Server
    from ..module_utils.postgres_steps import Steps
except ImportError as error:
    IMPORT_ERROR: ImportError | None = error
else:
    IMPORT_ERROR = None

DOCUMENTATION = """
module: postgres_database
short_description: Manage a PostgreSQL database and its owner role for one Kubernetes object
description:
  - Changes and drops only a database or role whose comment carries the holder's marker.
  - Every state can be repeated, also after a crash at any point.
  - Supports check mode and diffs. A diff says that a password is set, and never shows it.
author: The Statebook authors
requirements: [psycopg 3, PostgreSQL 13 or later]
options:
  state:
    description:
      - V(staged) checks that the names are free, and creates the database under a private name.
      - V(present) publishes a staged database, and makes it and its role match the options.
        It never creates a database, so see RV(exists).
      - V(imported) puts the holder's marker on what O(external_id) and O(external_role) ask for.
      - V(closed) turns new sessions away and ends the open ones.
      - V(absent) drops the database, and the role once nothing depends on it.
    type: str
    required: true
    choices: [staged, present, imported, closed, absent]
  server:
    description: Where to connect, as a superuser or a role with CREATEDB and CREATEROLE.
    type: dict
    required: true
    suboptions:
      host: {description: Its host name or address., type: str}
      port: {description: Its port. 5432 if empty., type: str}
      username: {description: The administrator's name., type: str}
      password: {description: The administrator's password., type: str}
      dbname: {description: The database to connect to. V(postgres) if empty., type: str}
      sslmode: {description: As in libpq., type: str}
      ca.crt: {description: The authorities in PEM form for an sslmode that verifies., type: str}
  holder:
    description: The object, as C(namespace/name).
    type: str
    required: true
  uid:
    description: The object's uid.
    type: str
    required: true
  name:
    description: The database's name.
    type: str
    required: true
  owner:
    description: The owner role's name. By default the database's.
    type: str
  password:
    description: The owner's password. Without one the role must exist, and is used as it is.
    type: str
  connection_limit:
    description: The most sessions that the database takes at once, or -1 for no limit.
    type: int
    default: -1
  external_id:
    description:
      - For V(imported), the database's name, or the uid of the object that created it.
      - Otherwise the id that the object holds, if any. If that is the uid of an earlier object of
        the holder's name, what carries that uid is the holder's too.
    type: str
  external_role:
    description: For V(imported), the owner role's name, to import it without a database.
    type: str
  pretended:
    description: In check mode, the states that earlier calls only pretended to reach, in order.
    type: list
    elements: str
    default: []
  preview:
    description:
      - Makes V(present) in check mode foretell a real call. Otherwise it only looks for drift, so
        for a login that is no superuser it checks no rights and counts no password as changed.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Create the database under a private name
  statebook.core.postgres_database:
    state: staged
    server: {host: db.example.com, username: admin, password: "{{ admin_password }}"}
    holder: "{{ statebook.namespace }}/{{ statebook.name }}"
    uid: "{{ statebook.object.metadata.uid }}"
    name: shop
    password: "{{ shop_password }}"
"""

RETURN = """
exists:
  description: Whether the holder has a database of that name, after V(present) or V(absent).
  type: bool
  returned: success
differs:
  description: The same as C(changed), for a task that overrides that with C(changed_when).
  type: bool
  returned: success
permanent:
  description: Whether the failure will last until a person acts.
  type: bool
  returned: failure
"""

SERVER_OPTIONS = {
    key: {"type": "str", "no_log": key == "password"}
    for key in ("host", "port", "username", "password", "dbname", "sslmode", "ca.crt")
}
STATES = ["staged", "present", "imported", "closed", "absent"]
OPTIONS = {
    "state": {"required": True, "choices": STATES},
    "server": {"required": True, "type": "dict", "options": SERVER_OPTIONS},
    "holder": {"required": True},
    "uid": {"required": True},
    "name": {"required": True},
    "owner": {},
    "password": {"no_log": True},
    "connection_limit": {"type": "int", "default": -1},
    "external_id": {},
    "external_role": {},
    "pretended": {"type": "list", "elements": "str", "choices": STATES, "default": []},
    "preview": {"type": "bool", "default": False},
}


def run(options: dict[str, Any], check_mode: bool, diff: bool = False) -> dict[str, Any]:
    """Playbooks get only booleans: Ansible would blank out text that happens to hold a password."""
    state = options["state"]
    claim = Claim(
        Holder(options["holder"], options["uid"]),
        options["name"],
        options["owner"] or options["name"],
        None if state in ("closed", "absent") else options["password"],
        options["connection_limit"],
        importable=state == "imported" or not options["external_id"],
        saved_id=None if state == "imported" else options["external_id"],
    )
    claim.validate()
    with connect(options["server"]) as connection:
        server = Server(connection, check_mode)
        steps = Steps(server, claim)
        for earlier in options.get("pretended", ()) if check_mode else ():
            _take_step(steps, earlier, options, only_drift=False)
        server.changed = False
        steps.catalog.forget_changes()
        _take_step(steps, state, options, only_drift=check_mode and not options.get("preview"))
    result = {"changed": server.changed, "exists": steps.exists}
    return result | {"diff": steps.catalog.diff()} if diff else result


def _take_step(steps: "Steps", state: str, options: dict[str, Any], only_drift: bool) -> None:
    match state:
        case "staged":
            steps.stage()
        case "present":
            steps.converge(only_drift)
        case "imported":
            steps.adopt(options["external_id"], options["external_role"])
        case "closed":
            steps.close()
        case "absent":
            steps.drop()


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    if IMPORT_ERROR:
        fix = "run `pip install 'psycopg[binary]'` where the operator runs"
        module.fail_json(msg=f"{IMPORT_ERROR}: {fix}", permanent=False)
    try:
        result = run(module.params, module.check_mode, module._diff)
        module.exit_json(**result, differs=result["changed"])
    except (Refusal, NotYet, psycopg.Error) as error:
        module.fail_json(msg=str(error).replace("\n", " "), permanent=isinstance(error, Refusal))


if __name__ == "__main__":
    main()
