"""Running an audit script as an auditor would: with the database's own client, and no tan."""

import json
import os
import shutil
import subprocess
from contextlib import closing

import duckdb

from tests import servers
from tests.support import missing

DIALECTS = {"mariadb": "mysql"}


def dialect_of(engine):
    return DIALECTS.get(engine.name, engine.name)


def run_script(engine, script):
    """The first column of each row that the script prints. Any error fails the test."""
    if engine.name == "postgres":
        flags = ["-X", "-q", "-A", "-t", "-0", "-v", "ON_ERROR_STOP=1", "-v", "name=replaced"]
        printed = _client(["psql", *flags, engine.url], script, PGCLIENTENCODING="LATIN1")
        return [row.partition("|")[0] for row in printed.split("\0") if row]
    if engine.name == "sqlite":
        printed = _client(["sqlite3", "-bail", "-ascii", engine.path], script)
        return [row.partition("\x1f")[0] for row in printed.split("\x1e") if row]
    if engine.name == "mariadb":
        port, _, database = engine.url.rpartition(":")[2].partition("/")
        flags = ["--no-defaults", "-N", "-h127.0.0.1", f"-P{port}", "-utan", database]
        printed = _client(["mariadb", *flags], script, MYSQL_PWD=servers.PASSWORD)
        return [row.partition("\t")[0] for row in printed.split("\n") if row]
    statements = script.removesuffix("\n").removesuffix(";").split(";\n\n")
    return [row[0] for row in _in_one_session(engine, statements)]


def _prints(statement):
    return statement.rpartition("\n")[2].startswith(("SELECT '", "SELECT * ")) and (
        not statement.startswith(("CREATE", "INSERT"))
    )


def _client(command, script, **environment):
    if not shutil.which(command[0]):
        missing(f"{command[0]} is not installed")
    done = subprocess.run(
        command, input=script.encode(), capture_output=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return done.stdout.decode(errors="replace")


def _in_one_session(engine, statements):
    if engine.name == "duckdb":
        with duckdb.connect(engine.url) as connection:
            for statement in statements:
                rows = connection.execute(statement).fetchall()
                yield from rows if _prints(statement) else ()
    elif engine.name == "clickhouse":
        import chdb

        with closing(chdb.connect(engine.path)) as connection:
            for statement in statements:
                printed = connection.query(statement, "JSONCompactEachRow").bytes()
                yield from map(json.loads, printed.splitlines())
    elif engine.name == "spark":
        with engine.session() as session:
            for statement in statements:
                result = session.sql(statement)
                yield from result.collect() if _prints(statement) else ()
    else:
        with engine.connect() as connection:
            for statement in statements:
                cursor = connection.cursor().execute(statement)
                yield from cursor.fetchall() if _prints(statement) else ()
