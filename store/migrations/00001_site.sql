-- +goose Up
CREATE TABLE site (
    only    INTEGER PRIMARY KEY CHECK (only = 1),
    id      TEXT    NOT NULL,
    boot    TEXT    NOT NULL, -- the boot of the machine under which it was last opened
    opening INTEGER NOT NULL, -- how many times it has been opened
    unsafe  INTEGER NOT NULL  -- tasks that finished since then may not survive a power cut; 0 if none
) STRICT;

CREATE TABLE datasets (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    name  TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    spec  TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE jobs (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    name     TEXT    NOT NULL UNIQUE,
    owner    TEXT    NOT NULL,
    spec     TEXT    NOT NULL, -- JSON
    state    TEXT    NOT NULL CHECK (state IN ('running', 'paused', 'done', 'failed', 'cancelled')),
    reason   TEXT    NOT NULL DEFAULT '',
    started  INTEGER NOT NULL, -- times are Unix milliseconds
    finished INTEGER NOT NULL DEFAULT 0,
    -- Counts of the tasks in the job's current plan, kept in step with them.
    total    INTEGER NOT NULL DEFAULT 0,
    done     INTEGER NOT NULL DEFAULT 0,
    failed   INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Attempts that outlive the process, committed before they are started.
CREATE TABLE attempts (
    token  TEXT    PRIMARY KEY,
    job    INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number INTEGER NOT NULL
) STRICT;

-- Staged bytes that are worth keeping across a restart. A row may be stale:
-- the stamp, or the sums in the progress, say whether the bytes are still there.
CREATE TABLE copies (
    file     INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    stamp    TEXT    NOT NULL, -- empty until the copy is whole
    progress TEXT    NOT NULL  -- JSON, or empty once it is
) STRICT;

CREATE TABLE logs (
    job     INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number  INTEGER NOT NULL,
    written INTEGER NOT NULL,
    failed  INTEGER NOT NULL,
    command TEXT    NOT NULL,
    output  BLOB    NOT NULL,
    PRIMARY KEY (job, number)
) STRICT;
CREATE INDEX logs_by_age ON logs (job, failed, written);

-- Servers that have worked, and so are waited for after a restart.
CREATE TABLE origins (origin TEXT PRIMARY KEY) STRICT;
