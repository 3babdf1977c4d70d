-- +goose Up

-- What is known of the access token in a file's URL: see store.TokenHistory.
ALTER TABLE files ADD COLUMN token INTEGER NOT NULL DEFAULT 0;
-- Earlier formats took URLs that differ only in such a token for one file. After a
-- second pass, the URL on record may no longer be the one that tasks were run on.
UPDATE files SET token = 3
    WHERE dataset IN (SELECT dataset FROM listings WHERE start > 0) AND instr(urls, '?') > 0;

-- The task has been done, and has been made pending again because its files changed.
ALTER TABLE tasks ADD COLUMN was_done INTEGER NOT NULL DEFAULT 0;

-- The tasks of later epochs, which jobs.total counts though they have no rows yet.
ALTER TABLE plans ADD COLUMN projected INTEGER NOT NULL DEFAULT 0;

-- Paths inside a local source that a job's tasks were to create. They are kept by
-- the job's name, so that a fresh start of the same run does not take them for inputs.
CREATE TABLE own_paths (
    job      TEXT NOT NULL,
    identity BLOB NOT NULL,
    PRIMARY KEY (job, identity)
) STRICT, WITHOUT ROWID;
