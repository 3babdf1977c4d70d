package configs

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
)

func FuzzReadScenario(f *testing.F) {
	f.Add(`{budget: 9MB, slots: 2, hosts: [{bandwidth: 9MB, stream: 1MB, streams: 2, latency: 1s, outages: [{at: 1s, for: 2s, every: 9s}]}],
datasets: [{files: 9, size: 1MB, spread: 1, lower: 1MB, upper: 2MB, cover: 1s}], jobs: [{rate: 1MB, time: 1s, group: 2, scratch: 1MB, epochs: 2}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ReadScenario("scenario.yaml", strings.NewReader(text))
		if err != nil {
			if !errors.Is(err, model.ErrInvalid) {
				t.Error(err)
			}
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a large one may be sound
		defer cancel()
		if o, err := sim.Run(ctx, s); err == nil && (!(o.Seconds >= 0) || s.Budget > 0 && o.Peak > s.Budget) {
			t.Errorf("%+v", o)
		}
	})
}
