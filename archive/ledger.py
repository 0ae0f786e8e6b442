"""The append-only record of a run, in one SQLite database."""

from __future__ import annotations

import json
import os
import sqlite3
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from archive import database, formats, rows
from archive.formats import FORMAT
from archive.notes import Ending, Note
from archive.records import (
    TUNING_MOVES,
    ArchiveChange,
    Call,
    Commit,
    Decision,
    Eviction,
    Mutation,
    Purpose,
    Result,
    Trial,
)
from archive.rows import failure_columns, storable
from archive.store import ContentStore
from archive.tree import Tree

N = TypeVar("N", bound=Note)


class Ledger:
    """Every method that adds something is one transaction, so a kill leaves all of it or none."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._is_old = formats.format_of(connection) < FORMAT
        self.content = ContentStore(connection)

    @classmethod
    def create(cls, path: Path | None, *, shared: bool = False) -> Ledger:
        """Make a new ledger, in memory if there is no path."""
        return cls(database.create(path, shared))

    @classmethod
    def open(cls, path: Path, *, write: bool = False, shared: bool = False) -> Ledger:
        return cls(database.connect(path, write, shared))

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
        if self._is_old and formats.format_of(self._db) == FORMAT:  # A writer has migrated it.
            formats.stop_showing(self._db)
            self._is_old = False
        self._db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self._db.execute("RELEASE snapshot")

    def write(self, *notes: Note, tree: Tree | None = None) -> None:
        """Store the fields that these records were given, and a content that they refer to."""
        with self._db:
            if tree:
                self.content.put(tree)
            for note in notes:
                given = note.model_dump(mode="json", include=note.model_fields_set)
                for name, value in given.items():
                    self._insert("notes", None, name, json.dumps(value), time.time())

    def add_decision(self, decision: Decision) -> None:
        with self._db:
            self._insert("decisions", decision.step, rows.decision_json(decision))

    def add_mutation(self, mutation: Mutation, child: Tree | None) -> None:
        m = mutation
        with self._db:
            if child:
                self.content.put(child)
            made = (child.hash if child else None, *failure_columns(m.outcome))
            described = (storable(m.title), m.mutator, m.seconds, storable(m.log))
            self._insert(
                "mutations", m.attempt, json.dumps(m.parents), m.attempts_before, *made, *described
            )
            details = m.progress, m.move, storable(m.lesson), m.origin
            self._insert("mutation_details", m.attempt, *details)

    def add_call(self, call: Call) -> None:
        c = call
        exchange = zlib.compress(json.dumps([c.request, c.reply, c.details]).encode())
        spent = (c.input_tokens, c.output_tokens, c.cost, c.seconds)
        with self._db:
            error = c.error and storable(c.error)
            self._insert("calls", None, c.attempt, c.purpose, c.model, *spent, error, exchange)

    def add_trial(self, trial: Trial, kept: Tree | None = None) -> None:
        """Store a trial, with the folder that its `kept` names."""
        with self._db:
            if kept:
                self.content.put_kept(kept)
                self.has_kept = True
            self._insert("trials", None, *rows.trial_columns(trial))

    def add_kept(self, kept: Tree) -> None:
        with self._db:
            self.content.put_kept(kept)

    @cached_property
    def has_kept(self) -> bool:
        """Whether any trial has kept files, as far as the run's writer knows."""
        return bool(self._db.execute(f"{_KEPT} LIMIT 1").fetchone())

    def keeping_trials(self) -> list[Trial]:
        """Return the trials whose files were kept, in the order they ended."""
        return list(map(rows.trial_from, self._db.execute(f"{_KEPT} ORDER BY seq")))

    def commit(self, commit: Commit, elapsed: float) -> None:
        a, change, update = commit
        with self._db:
            if a:
                outcome = (a.status.value, *(a.score or (None, None)), *failure_columns(a.failure))
                self._insert("attempts", None, a.id, *outcome, a.original, change.admitted, elapsed)
                for eviction in change.evictions:
                    self._insert("evictions", None, a.id, eviction.member, eviction.reason)
            if update:
                (after,) = self._db.execute("SELECT max(seq) FROM attempts").fetchone()
                event = (after, a and a.id, "scores", rows.update_json(update), elapsed)
                self._insert("events", None, *event)

    def read(self, kind: type[N]) -> N:
        """Return the record of this kind, with the latest value of each field."""
        query = "SELECT value FROM notes WHERE name = ? ORDER BY seq DESC LIMIT 1"
        found = {name: self._db.execute(query, (name,)).fetchone() for name in kind.model_fields}
        return kind.model_validate({name: json.loads(r[0]) for name, r in found.items() if r})

    def read_all(self, kind: type[N]) -> list[N]:
        """Return every value that a record of one field has had, oldest first."""
        (name,) = kind.model_fields
        found = self._db.execute("SELECT value FROM notes WHERE name = ? ORDER BY seq", (name,))
        return [kind.model_validate({name: json.loads(value)}) for (value,) in found]

    @property
    def started(self) -> float:
        """The time when the ledger was made, in seconds since 1970."""
        return float(self._db.execute("SELECT * FROM notes ORDER BY seq LIMIT 1").fetchone()[-1])

    def commits(self, attempts: int = 0, updates: int = 0) -> Iterator[Commit]:
        """Yield all that was committed after the first so many attempts and updates, in order."""
        evictions: defaultdict[int, tuple[Eviction, ...]] = defaultdict(tuple)
        with self.snapshot():
            for attempt, member, why in self._db.execute(_EVICTIONS, (attempts,)):
                evictions[attempt] += (Eviction(member, why),)
            found = self._db.execute(_ATTEMPTS, (attempts,)).fetchall()
            events = deque(self._db.execute(_EVENTS, (updates,)))
        for seq, (admitted, *row) in enumerate(found, attempts + 1):
            while events and events[0][0] < seq:
                yield Commit(None, update=rows.update_from(events.popleft()[2]))
            attempt = rows.attempt_from(row)
            has_own = events and events[0][1] == attempt.id
            own = rows.update_from(events.popleft()[2]) if has_own else None
            yield Commit(attempt, ArchiveChange(admitted, evictions.pop(attempt.id, ())), own)
        yield from (Commit(None, update=rows.update_from(data)) for _, _, data in events)

    def decisions(self) -> list[Decision]:
        found = self._db.execute("SELECT data FROM decisions ORDER BY step")
        return [rows.decision_from(data) for (data,) in found]

    def elapsed(self) -> dict[int, float]:
        """Return by attempt the seconds that the run had been running when it was committed."""
        return dict(self._db.execute("SELECT id, elapsed FROM attempts"))

    def running_time(self) -> float:
        """Return the seconds that the run has been running, as far as that was recorded."""
        query = "SELECT elapsed FROM {} ORDER BY seq DESC LIMIT 1"
        last = [
            t for name in ("attempts", "events") for (t,) in self._db.execute(query.format(name))
        ]
        return float(max([*last, self.read(Ending).elapsed]))

    def mutation(self, attempt: int) -> Mutation:
        return self._mutations("attempt = ?", attempt)[0]

    def seed(self) -> Tree:
        return self.content.get(str(self.mutation(0).outcome))

    def given(self) -> list[int]:
        """Return the attempts, committed or not, whose variants the user gave."""
        query = "SELECT attempt FROM mutation_details WHERE origin NOT NULL ORDER BY attempt"
        return [attempt for (attempt,) in self._db.execute(query)]

    def tuned(self) -> list[int]:
        """Return the attempts, committed or not, that tuning has made."""
        query = "SELECT attempt FROM mutation_details WHERE move IN (?, ?) ORDER BY attempt"
        return [attempt for (attempt,) in self._db.execute(query, TUNING_MOVES)]

    def pending(self) -> list[Mutation]:
        """Return the finished mutations whose attempts are not committed yet."""
        return self._mutations("attempt NOT IN (SELECT id FROM attempts)")

    def trials(
        self, tree: str, purpose: Purpose = Purpose.SEARCH, scorer: str | None = None
    ) -> list[Trial]:
        """Return a content's trials by one scorer, or by any. Those beside a rival come last."""
        return list(map(rows.trial_from, self._db.execute(_TRIALS, (tree, purpose.value, scorer))))

    def trial(self, key: tuple[str, Purpose, str, int, int], scorer: str | None) -> Trial | None:
        found = self._db.execute(_TRIAL, (*key, scorer)).fetchall()
        return rows.trial_from(min(found)) if found else None

    def all_trials(self) -> Iterator[Trial]:
        """Yield the trials in the order they ended, without those of the gate alone."""
        query = "SELECT * FROM trials WHERE purpose <> 'gate' ORDER BY seq"
        return map(rows.trial_from, self._db.execute(query))

    def trial_counts(self) -> dict[Purpose, int]:
        found = dict(self._db.execute("SELECT purpose, count(*) FROM trials GROUP BY purpose"))
        return {purpose: found.get(purpose, 0) for purpose in Purpose}

    def searched_tasks(self) -> set[str]:
        """Return the named tasks that any variant has met in the search."""
        query = "SELECT DISTINCT task FROM trials WHERE purpose = 'search' AND task <> ''"
        return {task for (task,) in self._db.execute(query)}

    def failed_trials(self) -> dict[str, int]:
        """Return by stage how many trials of a task have failed."""
        query = "SELECT stage, count(*) FROM trials WHERE stage NOT NULL AND task <> '' GROUP BY 1"
        return dict(self._db.execute(query))

    def call_costs(self, after: int) -> Iterable[tuple[int, str | None, str, int, float | None]]:
        """Return each later call's number, the content of its attempt, purpose, tokens and cost."""
        return self._db.execute(_CALL_COSTS, (after,)).fetchall()

    def trial_costs(self, after: int) -> Iterable[tuple[int, str, str, float | None]]:
        """Return each later trial's number, content, purpose and reported cost."""
        query = "SELECT seq, tree, purpose, cost FROM trials WHERE seq > ? ORDER BY seq"
        return self._db.execute(query, (after,)).fetchall()

    def has_attempts(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM mutations LIMIT 1").fetchone())

    def result(self, tree: str, scorer: str | None = None) -> Result | None:
        """Return what the unnamed task's first trial said of a content, if it got that far."""
        first = self.trial((tree, Purpose.SEARCH, "", 0, 0), scorer)
        return first.outcome if first and isinstance(first.outcome, Result) else None

    def embedding(self, tree: str) -> bytes | None:
        query = "SELECT embedding FROM trials WHERE tree = ? AND embedding NOT NULL ORDER BY seq"
        row = self._db.execute(query, (tree,)).fetchone()
        return bytes(row[0]) if row else None

    def calls(self, attempt: int | None = None) -> Iterator[Call]:
        """Yield the calls to models, of one attempt or of all, in the order they were answered."""
        where, values = ("", ()) if attempt is None else ("WHERE attempt = ?", (attempt,))
        for row in self._db.execute(f"SELECT * FROM calls {where} ORDER BY seq", values):
            _, id_, purpose, model, *spent, error, exchange = row
            request, reply, *details = json.loads(zlib.decompress(exchange))
            yield Call(id_, purpose, model, request, reply, error, *spent, *details)

    def callers(self, attempt: int | None = None) -> set[str]:
        """Return the purposes for which models were called, for one attempt or for any."""
        where, values = ("", ()) if attempt is None else ("WHERE attempt = ?", (attempt,))
        found = self._db.execute(f"SELECT DISTINCT purpose FROM calls {where}", values)
        return {purpose for (purpose,) in found}

    def unfinished_callers(self) -> set[int]:
        """Return the attempts that have called a model, and have no child or failure yet."""
        query = "SELECT DISTINCT attempt FROM calls EXCEPT SELECT attempt FROM mutations"
        return {attempt for (attempt,) in self._db.execute(query)}

    def used_gateway(self) -> bool:
        """Return whether a model was called for anything but the making of a child."""
        return bool(self.callers() - {"mutate"})

    def usage(self) -> Iterator[tuple[str, Any, str, int, int, float | None, float]]:
        """Yield for all work its table, attempt or tree, purpose, count, tokens, cost and time."""
        return self._db.execute(_USAGE)

    def damage(self) -> Iterator[str]:
        """Describe what is corrupt or missing in the database."""
        for (finding,) in self._db.execute("PRAGMA integrity_check").fetchall():
            if finding != "ok":
                yield f"SQLite reports: {finding}"
        roots = self._db.execute("SELECT tree FROM mutations WHERE tree IS NOT NULL")
        kept = {trial.kept for trial in self.keeping_trials()}
        yield from self.content.damage({tree for (tree,) in roots} | kept)

    def _insert(self, table: str, *row: object) -> None:
        self._db.execute(f"INSERT INTO {table} VALUES (?{', ?' * (len(row) - 1)})", row)

    def _mutations(self, condition: str, *values: int) -> list[Mutation]:
        return list(map(rows.mutation_from, self._db.execute(_MUTATIONS + condition, values)))


_MUTATIONS = """
    SELECT mutations.*, progress, move, lesson, origin
    FROM mutations LEFT JOIN mutation_details USING (attempt) WHERE """
_ATTEMPTS = """
    SELECT admitted, id, parents, status, tree, score, score_stage, a.stage, a.reason,
           original, title, mutator, move, lesson, origin
    FROM attempts a JOIN mutations m ON m.attempt = a.id LEFT JOIN mutation_details USING (attempt)
    WHERE seq > ? ORDER BY seq"""
_EVENTS = "SELECT after, attempt, data FROM events WHERE seq > ? ORDER BY seq"
_TRIALS = """
    SELECT * FROM trials WHERE tree = ? AND purpose = ? AND scorer = coalesce(?, scorer)
    ORDER BY rival, task, repeat, seq"""
_TRIAL = """
    SELECT * FROM trials WHERE tree = ? AND purpose = ? AND task = ? AND rival = ? AND repeat = ?
    AND scorer = coalesce(?, scorer)"""
_KEPT = "SELECT * FROM trials WHERE json_extract(details, '$.kept') NOT NULL"
_EVICTIONS = """
    SELECT attempt, member, e.reason
    FROM attempts a JOIN evictions e ON e.attempt = a.id WHERE a.seq > ? ORDER BY a.seq, e.seq"""
_USAGE = """
    SELECT 'mutations', attempt, 'mutate', 1, 0, NULL, seconds FROM mutations UNION ALL
    SELECT 'calls', attempt, purpose, count(*), sum(input_tokens + output_tokens), sum(cost), 0
    FROM calls GROUP BY attempt, purpose UNION ALL
    SELECT * FROM (SELECT 'trials', tree, purpose, 1, 0, cost, seconds FROM trials ORDER BY seq)"""
_CALL_COSTS = """
    SELECT seq, tree, purpose, input_tokens + output_tokens, cost
    FROM calls LEFT JOIN mutations USING (attempt) WHERE seq > ? ORDER BY seq"""
