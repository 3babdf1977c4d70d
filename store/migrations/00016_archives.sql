-- +goose Up

-- Where a file lies in its archive: a model.Member in JSON, or empty for a file that is no member.
ALTER TABLE files ADD COLUMN member TEXT NOT NULL DEFAULT '';

-- What passes over tar archives have found. A tar has no index of its own, so
-- without this a resumed run would have to read every finished archive again.
CREATE TABLE tar_indexes (
    dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    archive BLOB    NOT NULL, -- its identity
    page    INTEGER NOT NULL,
    content BLOB    NOT NULL,
    PRIMARY KEY (dataset, archive, page)
) STRICT;
