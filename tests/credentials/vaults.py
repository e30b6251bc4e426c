"""A project's vaulted files, written by Ansible itself."""

import subprocess
import sys
import textwrap

PASSWORD = "open sesame é"
PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  vars_files: [vars/login.yml]
  vars:
    inline: !vault |
{inline}
  roles: [locked]
  tasks:
    - ansible.builtin.include_tasks: use.yml
"""
USE = """
- ansible.builtin.shell: cat /proc/$PPID/cmdline; env
  register: around
- ansible.builtin.copy:
    dest: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/seen"
    content: "{{ [api.token, inline, from_role, around.stdout] | to_json }}\\n"
- ansible.builtin.fail:
    msg: "{{ api.user }} {{ api.token }} {{ inline }} {{ from_role }} {{ lookup('file', 'id') }}"
"""


def vaulted_files():
    texts = [
        "api: {user: admin, token: t0ken-in-a-file}",
        "in1ine-value",
        "from_role: r0le-value",
        "a wh0le file",
    ]
    script = (
        "import sys; from ansible.parsing.vault import VaultLib, VaultSecret as S\n"
        "for one in sys.argv[2:]: print(VaultLib().encrypt(one, S(sys.argv[1].encode())).decode())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, PASSWORD, *texts], text=True)
    login, inline, role, whole = printed.strip().split("\n\n")
    return {
        "vaulted.yml": PLAYBOOK.format(inline=textwrap.indent(inline, " " * 6)),
        "use.yml": USE,
        "vars/login.yml": login,
        "roles/locked/defaults/main.yml": role,
        "files/id": whole.replace("\n", "\r\n"),
    }
