package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/model"
)

// JobTotals sum up the attempts of a job that have ended. model.JobStatus describes the fields.
type JobTotals struct {
	Consumed              model.Bytes
	Busy, Queued, Starved time.Duration
	Kept                  int64
}

// Minus returns what has been added to the totals since they were as before.
func (t JobTotals) Minus(before JobTotals) JobTotals {
	return JobTotals{
		Consumed: t.Consumed - before.Consumed,
		Busy:     t.Busy - before.Busy,
		Queued:   t.Queued - before.Queued,
		Starved:  t.Starved - before.Starved,
		Kept:     t.Kept - before.Kept,
	}
}

// JobProgress is an amount to add to a job's totals.
type JobProgress struct {
	Job model.JobID
	JobTotals
}

// DatasetProgress is an amount to add to what has been fetched for a dataset.
type DatasetProgress struct {
	Dataset model.DatasetID
	Fetched model.Bytes
}

func addJobProgress(all []JobProgress) func(*sql.Tx) error {
	return forEach(all, `UPDATE jobs SET consumed = consumed + ?, busy = busy + ?, queued = queued + ?,
		starved = starved + ?, kept = kept + ? WHERE id = ?`, func(p JobProgress) []any {
		return []any{int64(p.Consumed), p.Busy.Microseconds(), p.Queued.Microseconds(), p.Starved.Microseconds(), p.Kept, int64(p.Job)}
	})
}

func addDatasetProgress(all []DatasetProgress) func(*sql.Tx) error {
	return forEach(all, `UPDATE datasets SET fetched = fetched + ? WHERE id = ?`, func(p DatasetProgress) []any {
		return []any{int64(p.Fetched), int64(p.Dataset)}
	})
}

// Fetched returns how much has been fetched for each dataset.
func (s *Store) Fetched(ctx context.Context) (map[model.DatasetID]model.Bytes, error) {
	scan := func(rows *sql.Rows, p *DatasetProgress) error { return rows.Scan(&p.Dataset, (*int64)(&p.Fetched)) }
	all, err := collect(ctx, s, scan, `SELECT id, fetched FROM datasets WHERE NOT removed`)
	fetched := make(map[model.DatasetID]model.Bytes, len(all))
	for _, p := range all {
		fetched[p.Dataset] = p.Fetched
	}
	return fetched, err
}

// SavePipeline records how a job's pipeline stands.
func (s *Store) SavePipeline(ctx context.Context, job model.JobID, status model.PipelineStatus) error {
	text, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return s.exec(ctx, `REPLACE INTO pipelines SELECT id, ? FROM jobs WHERE id = ?`, string(text), job)
}

// Pipeline returns what SavePipeline was last given for a job, if anything.
func (s *Store) Pipeline(ctx context.Context, job model.JobID) (status model.PipelineStatus, found bool, err error) {
	saved, err := collect(ctx, s, scanOne[[]byte], `SELECT status FROM pipelines WHERE job = ?`, job)
	if len(saved) == 0 {
		return status, false, err
	}
	err = json.Unmarshal(saved[0], &status)
	return status, err == nil, err
}
