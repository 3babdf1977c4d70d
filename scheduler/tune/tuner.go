// Package tune proposes the limits of each dataset's stock.
package tune

import (
	"context"
	"log/slog"
	"math"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A Method is a way of choosing limits.
type Method string

// GA is the default.
const (
	GA      Method = "ga"
	Formula Method = "formula"
)

// Options say how to tune, and where.
type Options struct {
	Method Method
	Store  *store.Store
	Dir    string // on the disk that holds the stock
	Log    *slog.Logger
}

// A Tuner steers one site.
type Tuner struct {
	proposed map[model.DatasetID]model.Limits
}

// New returns a tuner, at once.
func New(Options) *Tuner { return &Tuner{proposed: map[model.DatasetID]model.Limits{}} }

// Steer returns the limits that should change. Call it from one goroutine.
func (t *Tuner) Steer(_ context.Context, status model.SiteStatus) []model.Proposal {
	p := problemOf(status)
	plan := p.closedForm()
	moved := false
	for i, n := range p.needs {
		old := t.proposed[n.id]
		moved = moved || math.Abs(float64(old.Upper)-plan[i].upper) > plan[i].upper/10
	}
	if !moved {
		return nil
	}
	var proposals []model.Proposal
	for i, n := range p.needs {
		limits := model.Limits{Lower: model.Bytes(plan[i].lower), Upper: model.Bytes(plan[i].upper)}
		if limits != t.proposed[n.id] {
			t.proposed[n.id] = limits
			proposals = append(proposals, model.Proposal{Dataset: n.id, Limits: limits, Reason: n.explain(plan[i])})
		}
	}
	return proposals
}

// Close ends the tuner's work.
func (t *Tuner) Close() error { return nil }
