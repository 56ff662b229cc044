"""Keep absent keys away from PostgreSQL, MySQL or SQLite. DATABASE_URL says which."""

import os
import tempfile
import time
from collections.abc import Iterator

import redis
from ironbloom import Guard
from sqlalchemy import create_engine, text


class Users:
    def __init__(self, database_url: str, client: redis.Redis) -> None:
        self.database = create_engine(database_url, pool_pre_ping=True)
        # In production, leave the grace at its default of 15 seconds.
        self.guard = Guard(
            client, "users", keys=self.all_emails, capacity=100_000, grace=1
        )

    def all_emails(self) -> Iterator[str]:
        """A new transaction sees every committed row, and streaming keeps the memory small."""
        with self.database.connect() as connection:
            streaming = connection.execution_options(yield_per=10_000)
            yield from streaming.scalars(text("SELECT email FROM example_users"))

    def name_of(self, email: str) -> str | None:
        return self.guard.get(email, self.query_name)

    def query_name(self, email: str) -> str | None:
        with self.database.connect() as connection:
            query = text("SELECT name FROM example_users WHERE email = :email")
            return connection.scalars(query, {"email": email}).first()

    def save(self, statement: str, email: str, name: str) -> None:
        """Runs an INSERT or an UPDATE that gives a row this email."""
        with self.database.connect() as connection:
            connection.execute(text(statement), {"email": email, "name": name})
            with self.guard.adding(email):
                connection.commit()

    def create_table(self) -> None:
        with self.database.begin() as connection:
            if self.database.name == "sqlite":
                # Otherwise a writer would wait for the scan.
                connection.execute(text("PRAGMA journal_mode = WAL"))
            connection.execute(text("DROP TABLE IF EXISTS example_users"))
            columns = "email VARCHAR(200) UNIQUE, name VARCHAR(200)"
            connection.execute(text(f"CREATE TABLE example_users ({columns})"))


def main(users: Users) -> None:
    users.create_table()
    for number in range(100):
        insert = "INSERT INTO example_users VALUES (:email, :name)"
        users.save(insert, f"user{number}@example.com", f"User {number}")
    rename = "UPDATE example_users SET email = :email WHERE name = :name"
    users.save(rename, "seven@example.com", "User 7")

    users.guard.client.delete(users.guard.filter_key)
    print("with the filter lost:", users.name_of("seven@example.com"))
    while users.guard.ask("seven@example.com")[0] == "unguarded":
        time.sleep(0.1)
    print("once it is refilled:", users.name_of("seven@example.com"))
    verdicts = [users.guard.ask(f"stranger{number}")[0] for number in range(1000)]
    print("queries saved:", verdicts.count("absent"), "of 1000")


if __name__ == "__main__":
    server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://localhost"))
    with tempfile.TemporaryDirectory() as folder:
        url = os.environ.get("DATABASE_URL", f"sqlite:///{folder}/users.db")
        main(Users(url, server))
