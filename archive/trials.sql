-- What format 2 added to schema.sql. In format 1, `evaluations` stood in for `trials`.

-- Saved as soon as the scorer returns. It has a score, or a stage and a reason.
CREATE TABLE trials (
    seq         INTEGER PRIMARY KEY,
    tree        TEXT NOT NULL,
    purpose     TEXT NOT NULL,     -- search, confirm, holdout, or gate for the gate alone
    repeat      INTEGER NOT NULL,
    seed        INTEGER NOT NULL,
    scorer      TEXT NOT NULL,     -- hash of the scorer that gave it
    score       REAL,
    score_stage INTEGER,
    details     TEXT,              -- JSON: metrics, behavior, cases, feedback
    stage       TEXT,
    reason      TEXT,
    seconds     REAL NOT NULL,
    log         TEXT NOT NULL,
    task        TEXT NOT NULL,     -- empty for a scorer with no tasks
    rival       INTEGER NOT NULL,  -- the attempt that it was paired with, or 0
    cost        REAL,
    trace       TEXT NOT NULL,     -- the part of the log that mutators may read
    embedding   BLOB,              -- of the content, with its first trial: little-endian float32
    UNIQUE (tree, purpose, rival, task, repeat, scorer)
);

-- More columns of `mutations`. A mutation from format 1 has no row.
CREATE TABLE mutation_details (
    attempt  INTEGER PRIMARY KEY REFERENCES mutations (attempt),
    progress REAL NOT NULL,        -- the share of the budget that was used when it was begun
    move     TEXT,                 -- refine, combine or explore, if the mutator had a brief
    lesson   TEXT NOT NULL,
    origin   TEXT                  -- added, seed or carried, if the user gave the variant
);

-- Steps as they were begun, where a resume could not work that out again.
CREATE TABLE decisions (
    step INTEGER PRIMARY KEY,
    data TEXT NOT NULL             -- JSON: a Decision, as in records.py
);

-- Events that change the search state and are more than an attempt. They are part of the fold.
CREATE TABLE events (
    seq     INTEGER PRIMARY KEY,
    after   INTEGER NOT NULL,      -- attempts in the ledger by then, its own included
    attempt INTEGER,               -- the attempt that was committed with it, if any
    kind    TEXT NOT NULL,         -- scores, for an Update as in records.py
    data    TEXT NOT NULL,         -- JSON
    elapsed REAL NOT NULL
);
