-- +goose Up
-- A job or dataset that has been removed gives up its name at once, and keeps its
-- row until all that belongs to it has been deleted, a little at a time.
ALTER TABLE jobs ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE datasets ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;

-- A task that failed because its file could not be fetched has been tried once.
-- That is how a repeated run tells its old failures from new ones.
UPDATE tasks INDEXED BY tasks_by_state SET tries = 1
    WHERE job IN (SELECT id FROM jobs) AND state = 'failed' AND tries = 0 AND finished > 0;
