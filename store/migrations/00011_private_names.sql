-- +goose Up
-- Each account has names of its own, so an author's dataset or job is stored as OWNER:NAME.
-- The hidden datasets of a job, which are named JOB/PLACEHOLDER, follow it.
UPDATE jobs SET spec = json_set(spec, '$.datasets', json((
    SELECT json_group_array(coalesce(
        (SELECT owner || ':' || name FROM datasets WHERE name = used.value AND owner != ''), used.value))
    FROM json_each(jobs.spec, '$.datasets') AS used)))
    WHERE NOT removed;

UPDATE own_paths SET job = (SELECT owner || ':' || name FROM jobs WHERE name = own_paths.job)
    WHERE job IN (SELECT name FROM jobs WHERE owner != '');

UPDATE jobs SET name = owner || ':' || name, spec = json_set(spec, '$.name', owner || ':' || name)
    WHERE owner != '' AND NOT removed;

UPDATE datasets SET name = owner || ':' || name, spec = json_set(spec, '$.name', owner || ':' || name)
    WHERE owner != '' AND NOT removed;

UPDATE series SET subject = owner || ':' || subject WHERE owner != '' AND scope IN ('dataset', 'job');
