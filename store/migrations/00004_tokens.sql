-- +goose Up
CREATE TABLE tokens (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    hash    BLOB    NOT NULL UNIQUE, -- SHA-256 of the secret
    role    TEXT    NOT NULL CHECK (role IN ('viewer', 'author', 'admin', 'worker')),
    account TEXT    NOT NULL,
    job     INTEGER REFERENCES jobs ON DELETE CASCADE,
    parent  INTEGER REFERENCES tokens ON DELETE CASCADE,
    session INTEGER NOT NULL, -- a browser's sign-in, made with its parent
    created INTEGER NOT NULL,
    expires INTEGER NOT NULL, -- 0 for never
    CHECK ((role = 'worker') = (job IS NOT NULL))
) STRICT;
CREATE INDEX tokens_by_job ON tokens (job);
CREATE INDEX tokens_by_parent ON tokens (parent);
