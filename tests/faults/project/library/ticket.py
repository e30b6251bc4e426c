"""An upstream with no defences: no lock, no unique name, no marker. Any slip leaves a trace."""

import psycopg
from ansible.module_utils.basic import AnsibleModule

STATEMENTS = {
    "make": "INSERT INTO tickets VALUES (%(id)s, %(name)s, %(size)s, %(word)s) "
    "ON CONFLICT (id) DO UPDATE SET size = excluded.size, word = excluded.word",
    "change": "UPDATE tickets SET size = %(size)s, word = %(word)s WHERE id = %(id)s",
    "destroy": "UPDATE tickets SET destroyed = true WHERE id = %(id)s",
}


def main():
    module = AnsibleModule({"do": {"type": "str"}, "of": {"type": "dict"}})
    values = module.params["of"]
    with psycopg.connect(values["server"], autocommit=True) as connection:
        connection.execute(STATEMENTS[module.params["do"]], values)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
