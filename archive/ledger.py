"""The append-only record of a run, in one SQLite database."""

from __future__ import annotations

import json
import os
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from archive.records import (
    ArchiveChange,
    Attempt,
    Call,
    Evaluation,
    Eviction,
    Failure,
    Mutation,
    Purpose,
    Result,
    Score,
    Spending,
    Status,
)
from archive.store import ContentStore
from archive.tree import Tree

FORMAT = 1
REVISION = 2
"""Of the rules by which a run decides, whatever its strategy. A run keeps the one it began with.

Revision 1 pairs the cases of two variants by position, and parses no child of `dgm.evolve`.
"""


class FormatError(Exception):
    """The file is not a ledger that this version can read."""


class Ledger:
    """Every method that adds something is one transaction, so a kill leaves all of it or none."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self.content = ContentStore(connection)

    @classmethod
    def create(cls, path: Path | None) -> Ledger:
        """A new ledger, in memory if there is no path."""
        db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        db.execute("PRAGMA journal_mode = WAL")
        schema = files("archive").joinpath("schema.sql").read_text()
        db.executescript(f"BEGIN; {schema} {_APPEND_ONLY} PRAGMA user_version = {FORMAT}; COMMIT;")
        ledger = cls(db)
        ledger.add_notes({"revision": REVISION})
        return ledger

    @classmethod
    def open(cls, path: Path, *, write: bool = False) -> Ledger:
        uri = f"{path.resolve().as_uri()}?mode={'rw' if write else 'ro'}"
        # A reader makes the write-ahead log if there is none, which it cannot in a published run.
        if not (write or os.access(path.parent, os.W_OK) or os.path.exists(f"{path}-wal")):
            uri += "&immutable=1"
        db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        try:
            (version,) = db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise FormatError(f"{path} cannot be read as a run: {error}") from error
        if version > FORMAT:
            raise FormatError(
                f"{path} has format {version} and this dgm reads up to {FORMAT}. Upgrade dgm."
            )
        if version < 1:
            raise FormatError(f"{path} is not the database of a run")
        return cls(db)

    def close(self) -> None:
        self._db.close()

    @property
    def folder(self) -> Path | None:
        """Where the database lies, unless it is in memory."""
        query = "SELECT CAST(file AS BLOB) FROM pragma_database_list WHERE name = 'main'"
        (file,) = self._db.execute(query).fetchone()
        return Path(os.fsdecode(file)).parent if file else None

    def sync_lazily(self) -> None:
        """Skip the wait for the disk. A kill still loses nothing; a power cut, the last commits."""
        self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read one state of the ledger, whatever its writer adds meanwhile."""
        self._db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self._db.execute("RELEASE snapshot")

    def add_notes(self, notes: Mapping[str, Any]) -> None:
        with self._db:
            for name, value in notes.items():
                self._insert("notes", None, name, json.dumps(value), time.time())

    def add_step(self, number: int, saw: int) -> None:
        self.add_notes({"step": [number, saw]})

    def open_steps(self) -> dict[int, int]:
        """For each step that was begun and has no mutation, how many attempts it saw."""
        return dict(self._db.execute(_OPEN_STEPS))

    def add_mutation(self, mutation: Mutation, child: Tree | None) -> None:
        m = mutation
        with self._db:
            if child:
                self.content.put(child)
            made = (child.hash if child else None, *_failure_columns(m.outcome))
            described = (_storable(m.title), m.mutator, m.seconds, _storable(m.log))
            self._insert("mutations", m.attempt, json.dumps(m.parents), m.saw, *made, *described)

    def add_call(self, call: Call) -> None:
        c = call
        exchange = zlib.compress(json.dumps([c.request, c.reply, c.details]).encode())
        spent = (c.input_tokens, c.output_tokens, c.cost, c.seconds)
        with self._db:
            error = c.error and _storable(c.error)
            self._insert("calls", None, c.attempt, c.purpose, c.model, *spent, error, exchange)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        e = evaluation
        outcome = (*_result_columns(e.outcome), *_failure_columns(e.outcome))
        with self._db:
            key = (e.tree, e.purpose.value, e.repeat, e.seed, e.scorer)
            self._insert("evaluations", None, *key, *outcome, e.seconds, _storable(e.log))

    def add_attempt(self, attempt: Attempt, change: ArchiveChange, elapsed: float) -> None:
        a = attempt
        outcome = (a.status.value, *(a.score or (None, None)), *_failure_columns(a.failure))
        with self._db:
            self._insert("attempts", None, a.id, *outcome, a.original, change.admitted, elapsed)
            for eviction in change.evictions:
                self._insert("evictions", None, a.id, eviction.member, eviction.reason)

    def note(self, name: str) -> Any:
        """The latest value noted under this name, or None."""
        query = "SELECT value FROM notes WHERE name = ? ORDER BY seq DESC LIMIT 1"
        row = self._db.execute(query, (name,)).fetchone()
        return json.loads(row[0]) if row else None

    @property
    def revision(self) -> int:
        return int(self.note("revision") or 1)

    def entries(self, skip: int = 0) -> Iterator[tuple[Attempt, ArchiveChange]]:
        """The attempts after the first `skip`, in the order they were committed."""
        evictions: defaultdict[int, tuple[Eviction, ...]] = defaultdict(tuple)
        with self.snapshot():
            for attempt, member, why in self._db.execute(_EVICTIONS, (skip,)):
                evictions[attempt] += (Eviction(member, why),)
            rows = self._db.execute(_ATTEMPTS, (skip,)).fetchall()
        for id_, parents, status, tree, value, level, stage, reason, admitted, *rest in rows:
            score = None if value is None else Score(value, level)
            failure = None if stage is None else Failure(stage, reason)
            parents = tuple(json.loads(parents))
            attempt = Attempt(id_, parents, Status(status), tree, score, failure, *rest)
            yield attempt, ArchiveChange(admitted, evictions.pop(id_, ()))

    def elapsed(self) -> dict[int, float]:
        """By attempt id, the seconds that the run had been running when it was committed."""
        return dict(self._db.execute("SELECT id, elapsed FROM attempts"))

    def running_time(self) -> float:
        """Seconds that the run has been running, as far as that was recorded."""
        last = self._db.execute("SELECT elapsed FROM attempts ORDER BY seq DESC LIMIT 1").fetchone()
        return float(max(last[0] if last else 0.0, self.note("elapsed") or 0.0))

    def mutation(self, attempt: int) -> Mutation:
        return self._mutations("attempt = ?", attempt)[0]

    def seed(self) -> Tree:
        return self.content.get(str(self.mutation(0).outcome))

    def pending(self) -> list[Mutation]:
        """Finished mutations whose attempts are not committed yet."""
        return self._mutations("attempt NOT IN (SELECT id FROM attempts)")

    def evaluations(self, tree: str, purpose: Purpose = Purpose.SEARCH) -> list[Evaluation]:
        query = "SELECT * FROM evaluations WHERE tree = ? AND purpose = ? ORDER BY repeat"
        return [_evaluation(*row[1:]) for row in self._db.execute(query, (tree, purpose.value))]

    def all_evaluations(self) -> Iterator[Evaluation]:
        for row in self._db.execute("SELECT * FROM evaluations ORDER BY seq"):
            yield _evaluation(*row[1:])

    def result(self, tree: str) -> Result | None:
        """What the scorer first said of a content, if it got that far."""
        outcomes = [evaluation.outcome for evaluation in self.evaluations(tree)]
        return outcomes[0] if outcomes and isinstance(outcomes[0], Result) else None

    def calls(self, attempt: int | None = None) -> Iterator[Call]:
        """The calls to models, of one attempt or of all, in the order they were answered."""
        where, values = ("", ()) if attempt is None else ("WHERE attempt = ?", (attempt,))
        for row in self._db.execute(f"SELECT * FROM calls {where} ORDER BY seq", values):
            _, id_, purpose, model, *spent, error, exchange = row
            request, reply, *details = json.loads(zlib.decompress(exchange))
            yield Call(id_, purpose, model, request, reply, error, *spent, *details)

    def spending(self) -> Spending:
        return Spending(*self._db.execute(_SPENDING).fetchone())

    def damage(self) -> Iterator[str]:
        """Describe what is corrupt or missing in the database."""
        for (finding,) in self._db.execute("PRAGMA integrity_check").fetchall():
            if finding != "ok":
                yield f"SQLite reports: {finding}"
        roots = self._db.execute("SELECT tree FROM mutations WHERE tree IS NOT NULL")
        yield from self.content.damage({tree for (tree,) in roots})

    def _insert(self, table: str, *row: object) -> None:
        self._db.execute(f"INSERT INTO {table} VALUES (?{', ?' * (len(row) - 1)})", row)

    def _mutations(self, condition: str, *values: int) -> list[Mutation]:
        rows = self._db.execute(f"SELECT * FROM mutations WHERE {condition}", values)
        return [
            Mutation(
                id_, tuple(json.loads(ids)), saw, tree or Failure(stage, why), title, log, took, by
            )
            for id_, ids, saw, tree, stage, why, title, by, took, log in rows
        ]


_ATTEMPTS = """
    SELECT id, parents, status, tree, score, score_stage, a.stage, a.reason,
           admitted, original, title, mutator
    FROM attempts a JOIN mutations m ON m.attempt = a.id WHERE seq > ? ORDER BY seq"""
_OPEN_STEPS = """
    SELECT json_extract(value, '$[0]') AS number, json_extract(value, '$[1]') FROM notes
    WHERE name = 'step' AND number NOT IN (SELECT attempt FROM mutations)"""
_EVICTIONS = """
    SELECT attempt, member, e.reason
    FROM attempts a JOIN evictions e ON e.attempt = a.id WHERE a.seq > ? ORDER BY a.seq, e.seq"""
_SPENDING = """
    SELECT count(*), coalesce(sum(input_tokens + output_tokens), 0),
           CASE WHEN count(cost) = count(*) THEN sum(cost) END
    FROM calls"""
_TABLES = ("notes", "blobs", "trees", "mutations", "calls", "evaluations", "attempts", "evictions")
_APPEND_ONLY = "".join(
    f"CREATE TRIGGER no_{verb}_{table} BEFORE {verb} ON {table} "
    "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;"
    for table in _TABLES
    for verb in ("update", "delete")
)


def _storable(text: str) -> str:
    """SQLite refuses lone surrogates, which a variant's file names and messages may hold."""
    return text.encode(errors="backslashreplace").decode()


def _failure_columns(outcome: object) -> tuple[str | None, str | None]:
    if isinstance(outcome, Failure):
        return outcome.stage, _storable(outcome.reason)
    return None, None


def _result_columns(outcome: Result | Failure) -> tuple[float | None, int | None, str | None]:
    if isinstance(outcome, Failure):
        return None, None, None
    names = ("metrics", "behavior", "cases", "feedback", "behavior_names")
    details = {name: value for name in names if (value := getattr(outcome, name))}
    return *outcome.score, json.dumps(details, allow_nan=False, separators=(",", ":"))


def _evaluation(*row: Any) -> Evaluation:
    tree, purpose, repeat, seed, scorer, value, level, details, stage, reason, seconds, log = row
    outcome: Result | Failure = Failure(stage, reason)
    if value is not None:
        said: Any = {n: tuple(v) if type(v) is list else v for n, v in json.loads(details).items()}
        outcome = Result(Score(value, level), **said)
    return Evaluation(tree, Purpose(purpose), repeat, seed, scorer, outcome, log, seconds)
