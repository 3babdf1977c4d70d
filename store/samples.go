package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A tier is one resolution of every series, and how long it is kept, in seconds.
type tier struct{ step, keep int64 }

const minute, hour, day = 60, 3600, 86400

var tiers = []tier{{1, hour}, {minute, 2 * day}, {hour, 35 * day}, {6 * hour, int64(model.LongestHistory.Std().Seconds())}}

// fullSeries is how many series can keep all their tiers in well under 200 MB.
// With more than that, each tier is kept for proportionally less time.
const fullSeries = 320

const isSeries = "scope = ? AND subject = ? AND owner = ? AND metric = ?"

type bucketKey struct{ series, step, start int64 }

type bucket struct {
	bucketKey
	count            int64
	total, low, high float64
}

// AddSamples saves samples, and rolls them up by the minute, hour and quarter day.
func (s *Store) AddSamples(ctx context.Context, samples []model.Sample) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		ids, buckets := map[model.SeriesID]int64{}, map[bucketKey]bucket{}
		for _, sample := range slices.Backward(samples) { // so that each series' latest comes first
			id, at, x := ids[sample.SeriesID], sample.Time.Unix(), sample.Value
			if id == 0 {
				err := tx.QueryRow(`INSERT INTO series (scope, subject, owner, metric, latest) VALUES (?, ?, ?, ?, ?)
					ON CONFLICT DO UPDATE SET latest = max(latest, excluded.latest) RETURNING id`,
					sample.Scope, sample.Subject, sample.Owner, sample.Metric, at).Scan(&id)
				if err != nil {
					return err
				}
				ids[sample.SeriesID] = id
			}
			for _, t := range tiers {
				key := bucketKey{id, t.step, at - at%t.step}
				b, found := buckets[key]
				if !found {
					b.low, b.high = x, x
				}
				buckets[key] = bucket{key, b.count + 1, b.total + x, min(b.low, x), max(b.high, x)}
			}
		}
		return insertAll(tx, `INSERT INTO samples VALUES ?... ON CONFLICT DO UPDATE SET count = count + excluded.count,
			total = total + excluded.total, low = min(low, excluded.low), high = max(high, excluded.high)`,
			slices.Collect(maps.Values(buckets)), func(args []any, b bucket) []any {
				return append(args, b.series, b.step, b.start, b.count, b.total, b.low, b.high)
			})
	})
}

// TrimHistory deletes the samples and changes of limits that are too old to keep.
func (s *Store) TrimHistory(ctx context.Context, now time.Time) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var live int64
		if err := tx.QueryRow(`SELECT count(*) FROM series WHERE latest > ?`, now.Unix()-hour).Scan(&live); err != nil {
			return err
		}
		var oldest int64
		for _, t := range tiers {
			oldest = now.Unix() - t.keep*fullSeries/max(fullSeries, live) - t.step
			if _, err := tx.Exec(`DELETE FROM samples WHERE series IN (SELECT id FROM series) AND step = ? AND start < ?`, t.step, oldest); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(`DELETE FROM series WHERE latest < ?`, oldest); err != nil {
			return err
		}
		_, err := tx.Exec(`DELETE FROM limit_changes WHERE id <= (SELECT max(id) FROM limit_changes) - ?`, keptLimitChanges)
		return err
	})
}

// Series lists the series that have samples.
func (s *Store) Series(ctx context.Context) ([]model.Series, error) {
	return collect(ctx, s, func(rows *sql.Rows, series *model.Series) error {
		err := rows.Scan(&series.Scope, &series.Subject, &series.Owner, &series.Metric)
		*series = series.Describe()
		return err
	}, `SELECT scope, subject, owner, metric FROM series ORDER BY scope, subject, owner, metric`)
}

// LatestSamples returns up to n of a series' last samples, oldest first.
func (s *Store) LatestSamples(ctx context.Context, id model.SeriesID, n int) ([]float64, error) {
	values, err := collect(ctx, s, func(rows *sql.Rows, x *float64) error { return rows.Scan(x) },
		`SELECT total / count FROM samples WHERE series = (SELECT id FROM series WHERE `+isSeries+`) AND step = 1
		ORDER BY start DESC LIMIT ?`, id.Scope, id.Subject, id.Owner, id.Metric, n)
	slices.Reverse(values)
	return values, err
}

// StepFor is the shortest step at which a span of history is kept and makes at most that many points.
func StepFor(span time.Duration, points int) time.Duration {
	seconds := int64((span + time.Second - 1) / time.Second)
	step := (seconds + int64(points) - 1) / int64(points)
	unit := tiers[0].step
	for i, finer := range tiers[:len(tiers)-1] {
		if coarser := tiers[i+1].step; seconds > finer.keep || step >= coarser {
			unit = coarser
		}
	}
	return time.Duration((step+unit-1)/unit*unit) * time.Second
}

// Points returns the last n steps of a series up to now, at a step from StepFor.
func (s *Store) Points(ctx context.Context, id model.SeriesID, now time.Time, step time.Duration, n int) ([]model.Point, error) {
	found, err := collect(ctx, s, func(rows *sql.Rows, id *int64) error { return rows.Scan(id) },
		`SELECT id FROM series WHERE `+isSeries, id.Scope, id.Subject, id.Owner, id.Metric)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, model.Mark(model.ErrNotFound, fmt.Errorf("the %s %q has no samples of %s", id.Scope, id.Subject, id.Metric))
	}
	seconds, unit := int64(step/time.Second), int64(1)
	for _, t := range tiers {
		if seconds%t.step == 0 {
			unit = t.step
		}
	}
	return collect(ctx, s, func(rows *sql.Rows, p *model.Point) error {
		var start int64
		err := rows.Scan(&start, &p.Mean, &p.Low, &p.High)
		p.Time = time.Unix(start, 0)
		return err
	}, `SELECT start / ?1 * ?1 AS point, sum(total) / sum(count), min(low), max(high) FROM samples
		WHERE series = ?2 AND step = ?3 AND start BETWEEN ?4 AND ?5 GROUP BY point ORDER BY point`,
		seconds, found[0], unit, (now.Unix()/seconds-int64(n)+1)*seconds, now.Unix())
}
