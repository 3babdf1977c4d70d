package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/gates"
)

// newSimulator makes an endless source of one-byte readings: a wave that travels across a mesh.
func newSimulator(_ context.Context, env *gates.Env) (gates.Stage, error) {
	const meshPoints = 16 << 10
	step := 0
	return gates.Func(func(context.Context, gates.Batch) error {
		for point := range meshPoints {
			env.Out().Emit([]byte{byte(128 + 100*math.Sin(float64(point+step)/10))})
		}
		step++
		return nil
	}), checkSettings(env)
}

// A sampler forwards a share of its records, evenly spaced.
type sampler struct {
	share *gates.Parameter
	out   *gates.Output
	owed  float64 // the part of a record by which it is short of its share
}

func newSampler(_ context.Context, env *gates.Env) (gates.Stage, error) {
	share, err := env.Parameter("sampling")
	return &sampler{share: share, out: env.Out(), owed: 0.5}, errors.Join(checkSettings(env), err)
}

func (s *sampler) Process(_ context.Context, in gates.Batch) error {
	share := min(s.share.Value(), 1)
	for record := range in.Records() {
		s.owed += share
		if s.owed >= 1 {
			s.owed--
			s.out.Emit(record)
		}
	}
	return nil
}

func (s *sampler) Save() ([]byte, error)      { return json.Marshal(s.owed) }
func (s *sampler) Restore(state []byte) error { return json.Unmarshal(state, &s.owed) }

// An analyzer finds the mean of its records' first bytes. It stands for a real
// analysis by waiting a set time for each byte that it receives.
type analyzer struct {
	env    *gates.Env
	cost   time.Duration
	owed   time.Duration // below zero after a wait that ran over
	totals struct{ Readings, Sum int64 }
}

func newAnalyzer(_ context.Context, env *gates.Env) (gates.Stage, error) {
	a := &analyzer{env: env}
	if text, given := env.Settings["cost"]; given {
		var err error
		a.cost, err = time.ParseDuration(text)
		if err != nil || a.cost < 0 {
			return nil, fmt.Errorf("cost: %q is not a time for each byte: write it like 10ms or 50ns", text)
		}
	}
	return a, checkSettings(env, "cost")
}

func (a *analyzer) Process(ctx context.Context, in gates.Batch) error {
	start := time.Now()
	for record := range in.Records() {
		if len(record) > 0 {
			a.totals.Readings++
			a.totals.Sum += int64(record[0])
		}
	}
	a.env.Show(gates.View{Lines: a.lines()})
	if a.cost > 0 {
		a.owed += a.cost * time.Duration(len(in.Bytes()))
		select {
		case <-time.After(a.owed - time.Since(start)):
		case <-ctx.Done():
		}
		a.owed -= time.Since(start)
	}
	return nil
}

func (a *analyzer) Finish() error {
	for _, line := range a.lines() {
		a.env.Out().Emit([]byte(line))
	}
	return nil
}

func (a *analyzer) lines() []string {
	mean := float64(a.totals.Sum) / float64(max(a.totals.Readings, 1))
	return []string{fmt.Sprintf("readings %d", a.totals.Readings), fmt.Sprintf("mean %.2f", mean)}
}

func (a *analyzer) Save() ([]byte, error)      { return json.Marshal(a.totals) }
func (a *analyzer) Restore(state []byte) error { return json.Unmarshal(state, &a.totals) }
