package builtin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/gates"
)

// maxShown keeps a long result out of every status.
const maxShown = 100

// A merger adds up the latest summary from each counter. It has nothing to
// save, because every counter sends a whole summary at the end.
type merger struct {
	gates.Stateless
	env    *gates.Env
	top    int
	latest map[origin]summary
	// nextRank is when it can next afford to show the top values.
	nextRank time.Time
}

type origin struct {
	stage string
	copy  int64
}

func newMerger(_ context.Context, env *gates.Env) (gates.Stage, error) {
	top, err := countSetting(env, "top", 10)
	m := &merger{env: env, top: top, latest: map[origin]summary{}}
	m.Stateless = m.receive
	return m, errors.Join(checkSettings(env, "top"), err)
}

func (m *merger) receive(_ context.Context, in gates.Batch) error {
	for record := range in.Records() {
		s, err := decodeSummary(bytes.Clone(record))
		if err != nil {
			return err
		}
		m.latest[origin{in.From, s.source}] = s
	}
	if start := time.Now(); start.After(m.nextRank) {
		m.rank()
		m.nextRank = start.Add(reportShare * time.Since(start))
	}
	return nil
}

func (m *merger) Finish() error {
	for _, line := range m.rank() {
		m.env.Out().Emit([]byte(line))
	}
	return nil
}

// rank shows and returns the top values, as "value count" lines.
func (m *merger) rank() []string {
	var missed, cutoff int64
	largest := 0
	for _, s := range m.latest {
		missed += s.missed
		cutoff += s.cutoff
		largest = max(largest, s.entries.Len())
	}
	total := newCountTable(largest)
	for _, s := range m.latest {
		s.addTo(total, s.missed)
	}
	var lines []string
	for _, e := range highest(total, m.top) {
		lines = append(lines, fmt.Sprintf("%s %d", e.value, e.count))
	}
	var notes []string
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("there were more distinct values than the footprint holds, "+
			"so counts are estimates, good to about %d", missed))
	}
	if cutoff > 0 {
		notes = append(notes, fmt.Sprintf("summaries left rare values out, so a count may be up to %d too low", cutoff))
	}
	shown := min(len(lines), maxShown)
	m.env.Show(gates.View{Lines: lines[:shown], Omitted: len(lines) - shown, Note: strings.Join(notes, "; ")})
	return lines
}

type entry struct {
	value string
	count int64
}

// highest returns the n most frequent values. Values that are equally frequent are in alphabetical order.
func highest(counts *countTable, n int) []entry {
	var entries []entry
	var minCount int64
	trim := func() {
		slices.SortFunc(entries, func(a, b entry) int {
			return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.value, b.value))
		})
		if len(entries) > n {
			entries = entries[:n]
			minCount = entries[n-1].count
		}
	}
	for value, count := range counts.all() {
		if count < minCount {
			continue
		}
		entries = append(entries, entry{string(value), count})
		if len(entries)/2 > n {
			trim()
		}
	}
	trim()
	return entries
}
