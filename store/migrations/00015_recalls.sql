-- +goose Up
-- Files that have been asked for from tape, and not released. A row outlives its
-- dataset, because the server must still be told, and only the request's ID can tell it.
CREATE TABLE recalls (
    file    INTEGER NOT NULL,
    request TEXT    NOT NULL,
    dataset INTEGER NOT NULL,
    owner   TEXT    NOT NULL,
    url     TEXT    NOT NULL,
    asked   INTEGER NOT NULL, -- Unix milliseconds
    PRIMARY KEY (file, request)
) STRICT, WITHOUT ROWID;
