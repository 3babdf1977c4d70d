package builtin

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/gates"
)

const (
	defaultFootprint = 250_000
	// Reports on work in progress take at most 1/reportShare of a stage's time.
	reportShare = 20
)

// A counter keeps a counting sample of its records, and sends a summary of it each second.
type counter struct {
	env    *gates.Env
	size   *gates.Parameter
	sample countingSample
	due    time.Time // for the next summary

	lookups [64]lookup // a buffer for countSome
}

func newCounter(_ context.Context, env *gates.Env) (gates.Stage, error) {
	size, errSize := env.Parameter("summary")
	footprint, errFootprint := countSetting(env, "footprint", defaultFootprint)
	sample := countingSample{
		counts:    newCountTable(0),
		footprint: footprint,
		threshold: 1,
		random:    rand.New(rand.NewPCG(uint64(env.Copy), 0)),
	}
	err := errors.Join(checkSettings(env, "footprint"), errSize, errFootprint)
	return &counter{env: env, size: size, sample: sample}, err
}

func (c *counter) Process(_ context.Context, in gates.Batch) error {
	// The fast path counts short values that have been seen before. Whatever stops it goes to countSome.
	records := c.sample.counts.countKnown(in.Bytes())
	for len(records) > 0 {
		records = c.sample.counts.countKnown(c.countSome(records))
	}
	c.size.Enough = float64(c.sample.counts.size)
	if c.due.IsZero() {
		c.due = time.Now().Add(time.Second)
	} else if time.Now().After(c.due) {
		c.send()
	}
	return nil
}

// countSome counts records from the start of a batch's bytes, up to the first short one, and returns the rest.
func (c *counter) countSome(records []byte) []byte {
	lookups := c.lookups[:0]
	for short := false; !short && len(records) > 0 && len(lookups) < cap(lookups); {
		length, width := binary.Uvarint(records)
		value := records[width:][:length]
		records = records[width+len(value):]
		short = length <= shortValue
		if len(value) > 0 && (value[0] <= ' ' || value[len(value)-1] <= ' ') {
			value = bytes.TrimSpace(value)
		}
		if len(value) > 0 {
			lookups = append(lookups, lookup{value: value})
		}
	}
	c.sample.counts.prepare(lookups)
	for _, l := range lookups {
		c.sample.add(l)
	}
	return records
}

func (c *counter) Finish() error {
	c.send()
	return nil
}

func (c *counter) send() {
	start := time.Now()
	s := summarize(c.sample.counts, max(int(math.Round(c.size.Value())), 1))
	s.source = int64(c.env.Copy)
	s.missed = c.sample.missed()
	took := time.Since(start)
	c.env.Out().Emit(s.encode())
	c.env.Out().Flush()
	// If summaries cannot shrink for a slow link, the time spent sending counts too, so that it gets fewer.
	if !c.size.Adaptive {
		took = time.Since(start)
	}
	c.due = start.Add(max(time.Second, reportShare*took))
}

type counterState struct {
	Threshold float64 `json:"threshold"`
	Counts    []byte  `json:"counts"` // a summary with nothing left out
}

func (c *counter) Save() ([]byte, error) {
	var all summary
	for value, count := range c.sample.counts.all() {
		all.add(value, count)
	}
	return json.Marshal(counterState{c.sample.threshold, all.encode()})
}

func (c *counter) Restore(saved []byte) error {
	var state counterState
	if err := json.Unmarshal(saved, &state); err != nil {
		return err
	}
	all, err := decodeSummary(state.Counts)
	if err == nil {
		c.sample.threshold = state.Threshold
		c.sample.counts = newCountTable(all.entries.Len())
		all.addTo(c.sample.counts, 0)
	}
	return err
}
