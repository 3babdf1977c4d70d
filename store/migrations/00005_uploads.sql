-- +goose Up
-- Which task each name at a job's destination belongs to. A row is committed
-- before its file can appear, so that a later attempt knows the file for its own.
CREATE TABLE uploads (
    job    INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    name   TEXT    NOT NULL,
    number INTEGER NOT NULL,
    size   INTEGER NOT NULL, -- of the file that was last about to be sent
    former INTEGER NOT NULL, -- of the one that it was to replace, or -1
    PRIMARY KEY (job, name)
) STRICT, WITHOUT ROWID;
