package sim

import (
	"context"
	"errors"
	"math"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

// Tolerance is how much longer than with ample disk the work may take on a budget that is Enough.
const Tolerance = 0.02

// Advice is an outcome, and what other budgets would do.
type Advice struct {
	Outcome
	// Ample is the outcome with no budget, where the limits have all that they ask for.
	Ample Outcome `json:"ample"`
	// Enough is the least budget, to within a tenth, on which the work takes about as long as that.
	Enough model.Bytes `json:"enough"`
}

// Advise simulates a scenario, and then searches for the disk that it needs.
func Advise(ctx context.Context, s Scenario) (Advice, error) {
	outcome, err := Run(ctx, s)
	if err != nil {
		return Advice{}, err
	}
	a := Advice{Outcome: outcome, Ample: outcome}
	if s.Budget != 0 {
		s.Budget = 0
		a.Ample, err = Run(ctx, s)
		if err != nil {
			return Advice{}, err
		}
	}
	a.Enough, err = leastBudget(ctx, s, a.Ample)
	return a, err
}

// leastBudget bisects for the least budget on which a scenario keeps the pace that it has on ample disk.
func leastBudget(ctx context.Context, s Scenario, ample Outcome) (model.Bytes, error) {
	// The genetic search would make these runs several times slower. Leaving it out errs toward more disk.
	s.Tuner = tune.Formula
	tooLittle, enough := float64(blockSize), float64(ample.Peak)
	for enough > 1.1*tooLittle {
		// The answer is seldom far below the peak, and the runs on tiny budgets are the slowest.
		s.Budget = model.Bytes(max(enough/8, math.Sqrt(tooLittle*enough)))
		outcome, err := runFor(ctx, s, (1+Tolerance)*ample.Seconds)
		switch {
		case err == nil && outcome.Failed() == 0:
			enough = float64(s.Budget)
		case err == nil || errors.Is(err, errTooLong):
			tooLittle = float64(s.Budget)
		default:
			return 0, err
		}
	}
	return model.Bytes(enough), nil
}
