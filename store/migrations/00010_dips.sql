-- +goose Up
-- The outages and dips of each host, as one account has seen them.
CREATE TABLE host_dips (
    origin  TEXT NOT NULL,
    owner   TEXT NOT NULL,
    watched REAL NOT NULL, -- the seconds for which the host has been in use
    dips    TEXT NOT NULL, -- a JSON array of model.Dip, oldest first
    PRIMARY KEY (origin, owner)
) STRICT;
