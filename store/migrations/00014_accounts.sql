-- +goose Up
-- What each account has done. It outlasts the account's jobs and datasets, and only rises.
CREATE TABLE accounts (
    name      TEXT    PRIMARY KEY, -- empty for the site's own
    suspended INTEGER NOT NULL DEFAULT 0,
    done      INTEGER NOT NULL DEFAULT 0,
    failed    INTEGER NOT NULL DEFAULT 0,
    consumed  INTEGER NOT NULL DEFAULT 0,
    busy      INTEGER NOT NULL DEFAULT 0, -- microseconds
    fetched   INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO accounts (name, done, failed, consumed, busy)
    SELECT owner, sum(done), sum(failed), sum(consumed), sum(busy) FROM jobs GROUP BY owner;
INSERT INTO accounts (name, fetched) SELECT owner, sum(fetched) FROM datasets GROUP BY owner
    ON CONFLICT DO UPDATE SET fetched = excluded.fetched;

-- +goose StatementBegin
CREATE TRIGGER job_has_worked AFTER UPDATE OF consumed, busy ON jobs BEGIN
    INSERT INTO accounts (name, consumed, busy) VALUES (new.owner, new.consumed - old.consumed, new.busy - old.busy)
        ON CONFLICT DO UPDATE SET consumed = consumed + excluded.consumed, busy = busy + excluded.busy;
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER dataset_has_fetched AFTER UPDATE OF fetched ON datasets BEGIN
    INSERT INTO accounts (name, fetched) VALUES (new.owner, new.fetched - old.fetched)
        ON CONFLICT DO UPDATE SET fetched = fetched + excluded.fetched;
END;
-- +goose StatementEnd

-- About how much of the journal an author's dataset takes, and the last of its files that is counted in that.
ALTER TABLE datasets ADD COLUMN listed_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE datasets ADD COLUMN last_file    INTEGER NOT NULL DEFAULT 0;
-- It may have files that its sources and lists would not give again. Nobody noted that before now.
ALTER TABLE datasets ADD COLUMN appended     INTEGER NOT NULL DEFAULT 0;
UPDATE datasets SET appended = 1;
CREATE INDEX datasets_by_owner ON datasets (owner);

-- Lists that clients have sent. A dataset names one as "sent:DIGEST".
CREATE TABLE sent_lists (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    owner  TEXT    NOT NULL,
    digest TEXT,             -- NULL until it has all arrived
    size   INTEGER NOT NULL DEFAULT 0,
    sent   INTEGER NOT NULL,
    UNIQUE (owner, digest)
) STRICT;
CREATE TABLE sent_parts (
    list    INTEGER NOT NULL REFERENCES sent_lists ON DELETE CASCADE,
    start   INTEGER NOT NULL,
    content BLOB    NOT NULL,
    PRIMARY KEY (list, start)
) STRICT;

-- A list goes with the last dataset that names it.
-- +goose StatementBegin
CREATE TRIGGER dataset_has_changed AFTER UPDATE OF spec ON datasets WHEN instr(old.spec, '"sent:') BEGIN
    DELETE FROM sent_lists WHERE owner = old.owner AND instr(old.spec, digest)
        AND NOT EXISTS (SELECT 1 FROM datasets WHERE owner = old.owner AND instr(spec, digest));
END;
-- +goose StatementEnd

-- The webhooks that have not been delivered. One is queued in the very commit that ends its job.
CREATE TABLE webhooks (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    message  TEXT    NOT NULL DEFAULT (lower(hex(randomblob(16)))), -- the receiver tells repeats by it
    owner    TEXT    NOT NULL,
    url      TEXT    NOT NULL,
    job      INTEGER NOT NULL, -- which may have been removed since
    name     TEXT    NOT NULL,
    state    TEXT    NOT NULL,
    reason   TEXT    NOT NULL,
    total    INTEGER NOT NULL,
    done     INTEGER NOT NULL,
    failed   INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due      INTEGER,          -- NULL once it has been given up
    error    TEXT    NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX webhooks_by_owner ON webhooks (owner);

-- +goose StatementBegin
CREATE TRIGGER job_has_ended AFTER UPDATE OF state ON jobs
WHEN old.state IN ('running', 'paused') AND new.state NOT IN ('running', 'paused') AND new.spec ->> 'webhook' != '' BEGIN
    DELETE FROM webhooks WHERE owner = new.owner AND job = new.id AND due IS NULL;
    INSERT INTO webhooks (owner, url, job, name, state, reason, total, done, failed, finished, due)
        VALUES (new.owner, new.spec ->> 'webhook', new.id, new.name, new.state, new.reason,
            new.total, new.done, new.failed, new.finished, 0);
    -- An account's queue holds its latest thousand.
    DELETE FROM webhooks WHERE owner = new.owner
        AND id <= (SELECT id FROM webhooks WHERE owner = new.owner ORDER BY id DESC LIMIT 1 OFFSET 1000);
END;
-- +goose StatementEnd
