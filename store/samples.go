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

// A tier is one resolution of every series, and for how much of the site's running time it is kept, in seconds.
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

// AddSamples saves samples, and rolls them up by the minute, hour and quarter day. Where
// a clock that was set back repeats itself, a second holds its later sample, and a roll-up both.
func (s *Store) AddSamples(ctx context.Context, samples []model.Sample) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		ids, buckets := map[model.SeriesID]int64{}, map[bucketKey]bucket{}
		for _, sample := range slices.Backward(samples) { // so that each series' latest comes first
			id, at, x := ids[sample.SeriesID], sample.Time.Unix(), sample.Value
			if id == 0 {
				err := tx.QueryRow(`INSERT INTO series (scope, subject, owner, metric, latest) VALUES (?, ?, ?, ?, ?)
					ON CONFLICT DO UPDATE SET latest = excluded.latest RETURNING id`,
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
				} else if t.step == 1 {
					continue
				}
				buckets[key] = bucket{key, b.count + 1, b.total + x, min(b.low, x), max(b.high, x)}
			}
		}
		return insertAll(tx, `INSERT INTO samples VALUES ?... ON CONFLICT DO UPDATE SET
			count = iif(step = 1, 0, count) + excluded.count, total = iif(step = 1, 0, total) + excluded.total,
			low = iif(step = 1, excluded.low, min(low, excluded.low)), high = iif(step = 1, excluded.high, max(high, excluded.high))`,
			slices.Collect(maps.Values(buckets)), func(args []any, b bucket) []any {
				return append(args, b.series, b.step, b.start, b.count, b.total, b.low, b.high)
			})
	})
}

// heartbeat is a series that has a sample for each second that the site runs.
var heartbeat = model.SeriesID{Scope: model.OfSite, Metric: model.MetricUsed}

// TrimHistory deletes the samples and changes of limits that are too old to keep. Age is counted
// in rows of the heartbeat, and not by the clock, which would wipe everything by jumping a year.
func (s *Store) TrimHistory(ctx context.Context, now time.Time) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var live int64
		if err := tx.QueryRow(`SELECT count(*) FROM series WHERE latest BETWEEN ? AND ?`, now.Unix()-hour, now.Unix()).Scan(&live); err != nil {
			return err
		}
		s.liveSeries.Store(live)
		for _, t := range tiers {
			_, err := tx.Exec(`DELETE FROM samples WHERE series IN (SELECT id FROM series) AND step = ? AND start < (
				SELECT start FROM samples WHERE series = (SELECT id FROM series WHERE `+isSeries+`) AND step = ?1 AND start <= ?
				ORDER BY start DESC LIMIT 1 OFFSET ?)`,
				t.step, heartbeat.Scope, heartbeat.Subject, heartbeat.Owner, heartbeat.Metric, now.Unix(), s.kept(t)/t.step)
			if err != nil {
				return err
			}
		}
		if _, err := tx.Exec(`DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM samples WHERE samples.series = series.id)`); err != nil {
			return err
		}
		_, err := tx.Exec(`DELETE FROM limit_changes WHERE id <= (SELECT max(id) FROM limit_changes) - ?`, keptLimitChanges)
		return err
	})
}

// kept is how many seconds of a tier there is room for.
func (s *Store) kept(t tier) int64 { return t.keep * fullSeries / max(fullSeries, s.liveSeries.Load()) }

// Series lists the series that have samples.
func (s *Store) Series(ctx context.Context) ([]model.Series, error) {
	return collect(ctx, s, func(rows *sql.Rows, series *model.Series) error {
		err := rows.Scan(&series.Scope, &series.Subject, &series.Owner, &series.Metric)
		*series = series.Describe()
		return err
	}, `SELECT scope, subject, owner, metric FROM series ORDER BY scope, subject, owner, metric`)
}

// LatestSamples returns up to n of a series' last samples up to now, oldest first.
func (s *Store) LatestSamples(ctx context.Context, id model.SeriesID, now time.Time, n int) ([]float64, error) {
	values, err := collect(ctx, s, func(rows *sql.Rows, x *float64) error { return rows.Scan(x) },
		`SELECT total / count FROM samples WHERE series = (SELECT id FROM series WHERE `+isSeries+`) AND step = 1
		AND start <= ? ORDER BY start DESC LIMIT ?`, id.Scope, id.Subject, id.Owner, id.Metric, now.Unix(), n)
	slices.Reverse(values)
	return values, err
}

// StepFor is the shortest step at which a span of history is kept and makes at most that many points.
func (s *Store) StepFor(span time.Duration, points int) time.Duration {
	seconds := int64((span + time.Second - 1) / time.Second)
	step := (seconds + int64(points) - 1) / int64(points)
	unit := tiers[0].step
	for i, finer := range tiers[:len(tiers)-1] {
		if coarser := tiers[i+1].step; seconds > s.kept(finer) || step >= coarser {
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
