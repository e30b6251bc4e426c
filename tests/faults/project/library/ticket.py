"""An upstream with no defences: no lock, no unique name, no marker. Any slip leaves a trace."""

import psycopg
from ansible.module_utils.basic import AnsibleModule
from psycopg import sql

STATEMENTS = {
    "make": "INSERT INTO {} VALUES (%(id)s, %(name)s, %(size)s, %(word)s) "
    "ON CONFLICT (id) DO UPDATE SET size = excluded.size, word = excluded.word",
    "change": "UPDATE {} SET size = %(size)s, word = %(word)s WHERE id = %(id)s",
    "destroy": "UPDATE {} SET destroyed = true WHERE id = %(id)s",
}


def main():
    module = AnsibleModule({"do": {"type": "str"}, "of": {"type": "dict"}})
    values = module.params["of"]
    statement = sql.SQL(STATEMENTS[module.params["do"]]).format(sql.Identifier(values["table"]))
    with psycopg.connect(values["server"], autocommit=True) as connection:
        connection.execute(statement, values)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
