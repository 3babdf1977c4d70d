-- +goose Up
-- How a task's command last ran. These count only while `finished` is not 0,
-- and `started` is 0 for a task that ended under an earlier format.
ALTER TABLE tasks ADD COLUMN started     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN duration    INTEGER NOT NULL DEFAULT 0; -- microseconds
ALTER TABLE tasks ADD COLUMN host        TEXT    NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN exit_status INTEGER NOT NULL DEFAULT 0; -- the exit code, or minus the signal
ALTER TABLE tasks ADD COLUMN peak_memory INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN printed     INTEGER NOT NULL DEFAULT 0; -- bytes of standard output passed on
CREATE INDEX tasks_that_printed ON tasks (job, position) WHERE printed > 0;

-- The parts of that record that may be large, for the tasks that have any. They
-- are apart because SQLite reads the whole of a long row of `tasks` to compare its key.
CREATE TABLE task_details (
    job     INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number  INTEGER NOT NULL,
    started INTEGER NOT NULL, -- the row is stale unless this is the task's own
    files   TEXT    NOT NULL, -- its staged inputs and its outputs, a line each
    stdout  BLOB    NOT NULL, -- empty unless all that it printed is kept
    PRIMARY KEY (job, number)
) STRICT;

-- The code and the shared files with which a job's done tasks were run.
CREATE TABLE dependencies (
    job      INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    kind     TEXT    NOT NULL CHECK (kind IN ('code', 'with', 'sluice')),
    name     TEXT    NOT NULL,
    location TEXT    NOT NULL,
    version  TEXT    NOT NULL,
    PRIMARY KEY (job, kind, name)
) STRICT, WITHOUT ROWID;

-- The file, if any, that holds all that a job's done tasks have printed.
CREATE TABLE stdout_files (
    job      INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    inode    INTEGER NOT NULL,
    min_size INTEGER NOT NULL, -- if it is shorter, it has been emptied since
    checksum INTEGER NOT NULL  -- of the bytes just before that point, or 0
) STRICT;
