-- +goose Up

-- Positions never fall. A new pass over a dataset or a job moves `start` up to
-- `end`, and what it finds again gets a new position. So the rows of the
-- current pass are those past `start`, and starting one rewrites nothing.
CREATE TABLE listings (
    dataset INTEGER PRIMARY KEY REFERENCES datasets ON DELETE CASCADE,
    start   INTEGER NOT NULL,
    end     INTEGER NOT NULL,
    files   INTEGER NOT NULL,
    columns TEXT    NOT NULL, -- JSON
    ended   INTEGER NOT NULL,
    recent  INTEGER NOT NULL  -- the first file that files_by_identity lacks, or 0
) STRICT;

CREATE TABLE file_ids (last INTEGER NOT NULL) STRICT;
INSERT INTO file_ids VALUES (0);

CREATE TABLE files (
    id       INTEGER PRIMARY KEY,
    dataset  INTEGER NOT NULL,
    identity BLOB    NOT NULL,
    position INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    urls     TEXT    NOT NULL, -- one a line
    path     TEXT    NOT NULL,
    size     INTEGER NOT NULL,
    declared INTEGER NOT NULL,
    digest   TEXT    NOT NULL,
    modified INTEGER NOT NULL, -- Unix nanoseconds, or 0
    tag      TEXT    NOT NULL
) STRICT;
CREATE INDEX files_in_order ON files (dataset, position);

-- An index that is brought up to date in bulk. A real one would rewrite a page
-- for every file of a list whose names are in no order, such as hashes.
CREATE TABLE files_by_identity (
    dataset  INTEGER NOT NULL,
    identity BLOB    NOT NULL,
    id       INTEGER NOT NULL,
    PRIMARY KEY (dataset, identity)
) STRICT, WITHOUT ROWID;

-- The rows of the current listing, a few thousand to a page. Planners only
-- ever read them in order.
CREATE TABLE pages (
    dataset  INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    position INTEGER NOT NULL,
    content  BLOB    NOT NULL,
    PRIMARY KEY (dataset, position)
) STRICT;

CREATE TABLE plans (
    job     INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    start   INTEGER NOT NULL DEFAULT 0,
    end     INTEGER NOT NULL DEFAULT 0,
    numbers INTEGER NOT NULL DEFAULT 0,    -- the highest task number so far
    cursors TEXT    NOT NULL DEFAULT '{}', -- JSON: the last page read, by dataset
    ended   INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE tasks (
    job      INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    identity BLOB,             -- NULL once a later task has taken its place
    output   BLOB,             -- stands for the path of its standard output
    epoch    INTEGER NOT NULL DEFAULT 0,
    key      TEXT    NOT NULL DEFAULT '',
    inputs   TEXT    NOT NULL DEFAULT '', -- "file.revision", separated by spaces
    columns  TEXT    NOT NULL DEFAULT '', -- JSON, or empty
    state    TEXT    NOT NULL DEFAULT 'pending' CHECK (state = 'pending' OR state = 'done' OR state = 'failed'),
    cause    TEXT    NOT NULL DEFAULT '',
    tries    INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job, number)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX tasks_by_identity ON tasks (job, identity);
CREATE INDEX tasks_by_output ON tasks (job, output) WHERE output IS NOT NULL;
CREATE INDEX tasks_pending ON tasks (job, position) WHERE state = 'pending';
CREATE INDEX tasks_by_state ON tasks (job, state, number);

-- What the current pass cannot make tasks of at once: groups that are still
-- filling, and everything that is to be shuffled or repeated. Rows with one
-- identity are pieces of one thing, and IDs rise in listed order.
CREATE TABLE held (
    id       INTEGER PRIMARY KEY,
    job      INTEGER NOT NULL,
    identity BLOB    NOT NULL,
    lot      INTEGER NOT NULL, -- what shuffling goes by
    planned  INTEGER NOT NULL, -- its first epoch is in the plan already
    content  BLOB    NOT NULL
) STRICT;
CREATE INDEX held_by_identity ON held (job, identity);

-- The batch that each file, row or group last went into. Batches fall
-- differently once a list is edited, and this keeps what was done done.
CREATE TABLE batched (
    job      INTEGER NOT NULL,
    identity BLOB    NOT NULL,
    number   INTEGER NOT NULL,
    inputs   TEXT    NOT NULL, -- as in tasks
    PRIMARY KEY (job, identity)
) STRICT, WITHOUT ROWID;

-- Triggers stand in for foreign keys, which would cost a look-up for each of millions of rows.
-- +goose StatementBegin
CREATE TRIGGER dataset_removed AFTER DELETE ON datasets BEGIN
    DELETE FROM files WHERE dataset = old.id;
    DELETE FROM files_by_identity WHERE dataset = old.id;
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    DELETE FROM tasks WHERE job = old.id;
    DELETE FROM held WHERE job = old.id;
    DELETE FROM batched WHERE job = old.id;
END;
-- +goose StatementEnd
