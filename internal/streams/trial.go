package streams

import (
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// A trial gets this many epochs, which is time for new streams to get past slow start.
	trialEpochs = 3
	// Jobs that have no stock bear a trial of fewer streams only after this many.
	longLevel = 8 * trialEpochs
	// More streams pay if they add this much of what the old ones each carried.
	worthwhile = 0.25
	// Fewer streams do if they lose no more than this much of what those that have gone carried.
	tolerable = 0.35
	// A smaller ratio of throughputs may be chance.
	noticeable = 1.05
)

// A trial remembers what a host did before its number of streams was changed.
type trial struct {
	target         int // to go back to
	before         reading
	settled        bool // the epoch in which the change took effect has passed
	risky, starved bool // the jobs had little stock when it began, or none
	idle           int  // epochs that had too little work to tell anything
}

// tryFewer is quick to try while the link is ahead of the jobs. It waits for a long
// level when it is not, and goes below the first number of streams only on ample stock.
func (c *Controller) tryFewer(s Sample) {
	ahead := s.Rate > 0 && !s.Starved && c.level.throughput() > float64(s.Rate)
	rising := c.last.throughput() > noticeable*c.level.throughput()
	ample := ahead && s.Staged > model.Bytes(2*s.Rate)
	if limit := c.Limit(); limit > 1 && s.Time.After(c.floor.until) && (ample || limit > Initial && (ahead && !rising || c.level.epochs >= longLevel)) {
		c.trial = trial{target: c.target, before: c.level, risky: !ample, starved: s.Starved}
		c.setTarget(limit * 2 / 3)
	}
}

// judge keeps the change that is on trial, takes it back, or waits for more epochs.
func (c *Controller) judge(s Sample, r reading, saturated bool) {
	t := &c.trial
	more := c.target > t.target
	switch {
	case !t.settled:
		// The new streams have brought next to nothing yet, so any gain is the old ones' own.
		if t.settled = true; more && s.Coarse && r.throughput() > t.before.throughput() {
			t.before.bytes = r.throughput() * t.before.seconds
		}
		if !more || s.Coarse {
			return
		}
	case !more && s.Starved && !t.starved:
	case !saturated, !more && r.busy() > (float64(t.target)+3*float64(c.target))/4: // or the streams that are to go have yet to finish
		if t.idle++; t.idle > 4*trialEpochs {
			c.trial = trial{}
		}
		return
	}
	c.level = c.level.plus(r)
	if more {
		c.judgeMore(s, r)
	} else {
		c.judgeFewer(s)
	}
}

// change is how throughput has moved since the trial began, and how it would have if streams did not compete.
func (t *trial) change(r reading) (got, expected float64) {
	return r.throughput() - t.before.throughput(), t.before.throughput() * (r.busy()/t.before.busy() - 1)
}

func (c *Controller) judgeMore(s Sample, r reading) {
	got, expected := c.trial.change(r)
	switch {
	case expected > 0 && got >= worthwhile*expected:
		c.trial, c.plateau, c.useful = trial{}, hold{}, c.target
	case c.level.epochs >= trialEpochs:
		throughput := c.trial.before.throughput()
		// The link filled part of the way up. Idle slots get the few more streams that it took.
		if gain := c.level.throughput() / throughput; s.Starved && gain > noticeable {
			c.trial.target = min(c.target, int(1.25*gain*float64(c.trial.target)))
			c.useful, throughput = c.trial.target, c.level.throughput()
		}
		c.takeBack()
		c.reachPlateau(s.Time, throughput)
	}
}

func (c *Controller) judgeFewer(s Sample) {
	got, expected := c.trial.change(c.level)
	switch {
	case s.Starved && !c.trial.starved, c.level.epochs >= trialEpochs-1 && got < tolerable*min(0, expected):
		if c.trial.risky {
			c.floor.length = max(c.floor.length, longestHold/4)
		}
		c.takeBack()
		c.floor.extend(s.Time, longestHold)
	case c.level.epochs >= trialEpochs-1:
		c.reachPlateau(s.Time, c.trial.before.throughput())
		c.trial, c.floor, c.useful = trial{}, hold{}, c.target
		c.level.epochs = trialEpochs // so that the next step down may follow at once
	}
}

func (c *Controller) reachPlateau(now time.Time, throughput float64) {
	c.plateau.extend(now, longestHold)
	c.plateauAt = throughput
}

// onPlateau says that more streams have lately failed to pay, at about the throughput that there is now.
func (c *Controller) onPlateau(s Sample) bool {
	slipped := c.level.epochs >= trialEpochs && c.level.throughput() < min(0.85*c.plateauAt, 1.1*float64(s.Rate))
	return !s.Time.After(c.plateau.until) && !slipped
}

func (c *Controller) takeBack() {
	c.setTarget(c.trial.target)
	c.trial = trial{}
}
