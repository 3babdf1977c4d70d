-- +goose Up
CREATE TABLE series (
    id      INTEGER PRIMARY KEY,
    scope   TEXT    NOT NULL,
    subject TEXT    NOT NULL,
    owner   TEXT    NOT NULL,
    metric  TEXT    NOT NULL,
    latest  INTEGER NOT NULL, -- the time of its last sample, in Unix seconds
    UNIQUE (scope, subject, owner, metric)
) STRICT;

-- Every sample counts toward one row of each step, so old rows can just be deleted.
CREATE TABLE samples (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    step   INTEGER NOT NULL, -- in seconds
    start  INTEGER NOT NULL, -- in Unix seconds, a multiple of step
    count  INTEGER NOT NULL CHECK (count > 0),
    total  REAL    NOT NULL,
    low    REAL    NOT NULL,
    high   REAL    NOT NULL,
    PRIMARY KEY (series, step, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE limit_changes (
    id      INTEGER PRIMARY KEY,
    dataset INTEGER NOT NULL, -- which may have been removed since
    time    INTEGER NOT NULL,
    lower   INTEGER NOT NULL,
    upper   INTEGER NOT NULL CHECK (upper >= lower),
    reason  TEXT    NOT NULL CHECK (reason != '')
) STRICT;
CREATE INDEX limit_changes_by_dataset ON limit_changes (dataset);
