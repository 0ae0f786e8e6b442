-- A run's database, with trials.sql. Rows are only ever added.

-- Facts about the run (settings, versions, state) as JSON. A name's latest row holds.
CREATE TABLE notes (
    seq   INTEGER PRIMARY KEY,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    time  REAL NOT NULL
);
CREATE INDEX notes_by_name ON notes (name, seq);

-- Content by SHA-256, compressed with zlib. A tree is one folder: JSON rows of [name, kind, hash].
CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE trees (hash TEXT PRIMARY KEY, data BLOB NOT NULL);

-- Saved as soon as the mutator returns. It has a tree, or a stage and a reason.
CREATE TABLE mutations (
    attempt INTEGER PRIMARY KEY,
    parents TEXT NOT NULL,      -- JSON list of attempt ids
    saw     INTEGER NOT NULL,   -- attempts in the ledger when the parents were chosen
    tree    TEXT,
    stage   TEXT,
    reason  TEXT,
    title   TEXT NOT NULL,
    mutator TEXT NOT NULL,
    seconds REAL NOT NULL,
    log     TEXT NOT NULL
);

-- Requests to models, saved as they are answered, so also those of an attempt that was cut short.
CREATE TABLE calls (
    seq           INTEGER PRIMARY KEY,
    attempt       INTEGER NOT NULL,
    purpose       TEXT NOT NULL,
    model         TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost          REAL,
    seconds       REAL NOT NULL,
    error         TEXT,
    exchange      BLOB NOT NULL   -- JSON [request, reply], compressed with zlib
);
CREATE INDEX calls_by_attempt ON calls (attempt);

-- The ledger proper. The search state is a fold over it in the order of seq.
CREATE TABLE attempts (
    seq         INTEGER PRIMARY KEY,
    id          INTEGER NOT NULL UNIQUE REFERENCES mutations (attempt),
    status      TEXT NOT NULL,  -- scored, duplicate or failed
    score       REAL,
    score_stage INTEGER,
    stage       TEXT,
    reason      TEXT,
    original    INTEGER,        -- of a duplicate: the first attempt with its content
    admitted    INTEGER,        -- the member that this attempt brought into the archive
    elapsed     REAL NOT NULL   -- seconds that the run had been running
);

CREATE TABLE evictions (
    seq     INTEGER PRIMARY KEY,
    attempt INTEGER NOT NULL REFERENCES attempts (id),
    member  INTEGER NOT NULL REFERENCES attempts (id),
    reason  TEXT NOT NULL CHECK (reason <> '')
);
CREATE INDEX evictions_by_attempt ON evictions (attempt);
