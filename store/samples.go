package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A tier is one resolution of every series. Both fields are in seconds, and keep counts only the site's running time.
type tier struct{ step, keep int64 }

const (
	minute = 60
	hour   = 3600
	day    = 86400
)

var tiers = []tier{
	{step: 1, keep: hour},
	{step: minute, keep: 2 * day},
	{step: hour, keep: 35 * day},
	{step: 6 * hour, keep: int64(model.LongestHistory.Std().Seconds())},
}

// maxFullSeries is how many series can keep all their tiers in well under 200 MB.
// With more than that, each tier is kept for proportionally less time.
const maxFullSeries = 320

// selectSeries finds the ID of a series from the four parts of its name.
const selectSeries = "SELECT id FROM series WHERE scope = ? AND subject = ? AND owner = ? AND metric = ?"

// A bucket is one row of the samples table.
type bucket struct {
	series, step, start int64
	count               int64
	total, low, high    float64
}

// AddSamples saves samples, and rolls them up by the minute, hour and quarter day. If the clock
// was set back and a second repeats, that second keeps its later sample, and the roll-ups count both.
func (s *Store) AddSamples(ctx context.Context, samples []model.Sample) error {
	bySeries := map[model.SeriesID][]model.Sample{}
	for _, sample := range samples {
		bySeries[sample.SeriesID] = append(bySeries[sample.SeriesID], sample)
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		var buckets []bucket
		for name, samples := range bySeries {
			var id int64
			latest := samples[len(samples)-1].Time.Unix()
			err := tx.QueryRow(`INSERT INTO series (scope, subject, owner, metric, latest) VALUES (?, ?, ?, ?, ?)
				ON CONFLICT DO UPDATE SET latest = excluded.latest RETURNING id`,
				name.Scope, name.Subject, name.Owner, name.Metric, latest).Scan(&id)
			if err != nil {
				return err
			}
			for _, t := range tiers {
				buckets = t.appendBuckets(buckets, id, samples)
			}
		}
		return insertAll(tx, `INSERT INTO samples VALUES ?... ON CONFLICT DO UPDATE SET
			count = iif(step = 1, 0, count) + excluded.count,
			total = iif(step = 1, 0, total) + excluded.total,
			low = iif(step = 1, excluded.low, min(low, excluded.low)),
			high = iif(step = 1, excluded.high, max(high, excluded.high))`,
			buckets, func(args []any, b bucket) []any {
				return append(args, b.series, b.step, b.start, b.count, b.total, b.low, b.high)
			})
	})
}

// appendBuckets rolls up neighbouring samples that fall in one step. The database merges any other repeats.
func (t tier) appendBuckets(buckets []bucket, series int64, samples []model.Sample) []bucket {
	for i, sample := range samples {
		at, x := sample.Time.Unix(), sample.Value
		start := at - at%t.step
		if i == 0 || t.step == 1 || buckets[len(buckets)-1].start != start {
			buckets = append(buckets, bucket{series: series, step: t.step, start: start, low: x, high: x})
		}
		b := &buckets[len(buckets)-1]
		b.count++
		b.total += x
		b.low = min(b.low, x)
		b.high = max(b.high, x)
	}
	return buckets
}

// heartbeat is a series that has a sample for each second that the site runs.
var heartbeat = model.SeriesID{Scope: model.OfSite, Metric: model.MetricUsed}

// TrimHistory deletes the samples, dips and changes of limits that are too old to keep. It counts
// age in rows of the heartbeat, because a clock that jumped by a year would wipe everything.
func (s *Store) TrimHistory(ctx context.Context, now time.Time) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var live int64
		const countLive = `SELECT count(*) FROM series WHERE latest BETWEEN ? AND ?`
		if err := tx.QueryRow(countLive, now.Unix()-hour, now.Unix()).Scan(&live); err != nil {
			return err
		}
		s.liveSeries.Store(live)
		for _, t := range tiers {
			_, err := tx.Exec(`DELETE FROM samples WHERE series IN (SELECT id FROM series) AND step = ? AND start < (
				SELECT start FROM samples WHERE series = (`+selectSeries+`) AND step = ?1 AND start <= ?
				ORDER BY start DESC LIMIT 1 OFFSET ?)`,
				t.step, heartbeat.Scope, heartbeat.Subject, heartbeat.Owner, heartbeat.Metric, now.Unix(), s.kept(t)/t.step)
			if err != nil {
				return err
			}
		}
		_, err := tx.Exec(`
			DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM samples WHERE samples.series = series.id);
			DELETE FROM host_dips WHERE (origin, owner) NOT IN (SELECT subject, owner FROM series WHERE scope = ?);
			DELETE FROM limit_changes WHERE id <= (SELECT max(id) FROM limit_changes) - ?`,
			model.OfHost, keptLimitChanges)
		return err
	})
}

// kept is how many seconds of a tier there is room for.
func (s *Store) kept(t tier) int64 {
	return t.keep * maxFullSeries / max(maxFullSeries, s.liveSeries.Load())
}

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
	values, err := collect(ctx, s, scanOne[float64],
		`SELECT total / count FROM samples WHERE series = (`+selectSeries+`) AND step = 1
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
func (s *Store) Points(
	ctx context.Context, id model.SeriesID, now time.Time, step time.Duration, n int,
) ([]model.Point, error) {
	found, err := collect(ctx, s, scanOne[int64],
		selectSeries, id.Scope, id.Subject, id.Owner, id.Metric)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		err := fmt.Errorf("the %s %q has no samples of %s", id.Scope, id.Subject, id.Metric)
		return nil, model.Mark(model.ErrNotFound, err)
	}
	seconds := int64(step / time.Second)
	unit := tiers[0].step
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

// DeleteSeries forgets every metric of one subject.
func (s *Store) DeleteSeries(ctx context.Context, scope model.Scope, subject, owner string) error {
	return s.exec(ctx, `DELETE FROM series WHERE scope = ? AND subject = ? AND owner = ?`, scope, subject, owner)
}
