-- +goose Up
-- What a job has done, over all its runs. These only rise, and times are in microseconds.
ALTER TABLE jobs ADD COLUMN consumed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN busy     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN queued   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN starved  INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN kept     INTEGER NOT NULL DEFAULT 0;
-- When the count of its failed tasks last rose from zero, or 0 if that is not known.
ALTER TABLE jobs ADD COLUMN failing_since INTEGER NOT NULL DEFAULT 0;
-- The site's template that gave the job its work, if one did.
ALTER TABLE jobs ADD COLUMN template TEXT NOT NULL DEFAULT '';

ALTER TABLE datasets ADD COLUMN fetched INTEGER NOT NULL DEFAULT 0;

-- How a job's pipeline stood when its last run ended.
CREATE TABLE pipelines (
    job    INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    status TEXT NOT NULL -- JSON
) STRICT;
