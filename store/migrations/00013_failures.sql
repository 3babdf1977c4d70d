-- +goose Up
-- What model.CauseGroup gives for a failed task. Those that failed under an earlier format are grouped by their whole cause.
ALTER TABLE tasks ADD COLUMN cause_group TEXT NOT NULL DEFAULT '';
UPDATE tasks INDEXED BY tasks_by_state SET cause_group = cause WHERE job IN (SELECT id FROM jobs) AND state = 'failed';
CREATE INDEX tasks_by_cause ON tasks (job, cause_group, number, position, finished) WHERE state = 'failed';
