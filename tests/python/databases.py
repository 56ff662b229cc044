"""Real PostgreSQL and MySQL servers on free loopback ports. scripts/test supplies them."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

from servers import HOST, free_port, wait_until
from sqlalchemy import create_engine, exc, text

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def with_driver(url):
    return url.replace("postgresql:", "postgresql+psycopg:").replace(
        "mysql:", "mysql+pymysql:"
    )


class Database:
    def __init__(self, url, process):
        self.url, self.engine = url, create_engine(with_driver(url))
        self.name, self.process = self.engine.name, process

    def run(self, statement, rows=None):
        with self.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        ) as connection:
            result = connection.execute(text(statement), rows)
            return result.all() if result.returns_rows else None

    def create(self, table, column, keys=()):
        self.run(f"DROP TABLE IF EXISTS {table}")
        self.run(f"CREATE TABLE {table} (k {column})")
        self.insert(table, keys)

    def insert(self, table, keys):
        if rows := [{"k": key} for key in keys]:
            self.run(f"INSERT INTO {table} VALUES (:k)", rows)

    def answers(self):
        try:
            return self.run("SELECT 1")
        except exc.OperationalError:
            return False


@contextmanager
def _running(folder, preparation, command, url, stop, user=None):
    subprocess.run(preparation, user=user, cwd=folder, check=True, capture_output=True)
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, user=user, cwd=folder, stderr=log)
        database = Database(url, process)
        try:
            wait_until(
                "it starts", lambda: process.poll() is not None or database.answers()
            )
            assert process.poll() is None, log.seek(0) or log.read()
            yield database
        finally:
            database.engine.dispose()
            process.send_signal(stop)
            process.wait()


@contextmanager
def postgresql():
    programs, port = os.environ["POSTGRES_BIN"], free_port()
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        initdb = [f"{programs}/initdb", "-NU", "postgres", "--locale=C.UTF-8", folder]
        server = [
            f"{programs}/postgres",
            "-FD",
            folder,
            "-k",
            folder,
            "-h",
            HOST,
            "-p",
            str(port),
        ]
        url = f"postgresql://postgres@{HOST}:{port}/postgres"
        with _running(folder, initdb, server, url, signal.SIGQUIT, USER) as database:
            database.run("CREATE EXTENSION citext")
            yield database


@contextmanager
def mysql():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        mysqld = [os.environ["MYSQLD"], "--no-defaults", f"--datadir={folder}/data"]
        mysqld += ["--user=root"] if USER else []
        with open(f"{folder}/start.sql", "w") as script:
            # That is the default of MySQL's own builds.
            script.write("CREATE DATABASE test COLLATE utf8mb4_0900_ai_ci;\n")
        options = f"""--bind-address={HOST} --port={port} --socket={folder}/socket --mysqlx=0
            --skip-log-bin --performance-schema=0 --innodb-flush-log-at-trx-commit=0
            --init-file={folder}/start.sql"""
        preparation, server = (
            [*mysqld, "--initialize-insecure"],
            mysqld + options.split(),
        )
        url = f"mysql://root@{HOST}:{port}/test"
        with _running(folder, preparation, server, url, signal.SIGKILL) as database:
            yield database
