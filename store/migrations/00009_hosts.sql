-- +goose Up
-- What the site has learnt of each server that has worked.
ALTER TABLE origins RENAME TO hosts;
ALTER TABLE hosts ADD COLUMN needed INTEGER NOT NULL DEFAULT 0;  -- the streams that paid, or 0 if unknown
ALTER TABLE hosts ADD COLUMN allowed INTEGER NOT NULL DEFAULT 0; -- the streams that it accepts, or 0 if unknown
ALTER TABLE hosts ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;    -- when it last worked, in Unix milliseconds
UPDATE hosts SET seen = unixepoch() * 1000;
CREATE INDEX hosts_by_seen ON hosts (seen);
