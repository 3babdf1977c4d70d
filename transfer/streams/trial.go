package streams

import "time"

const (
	// A trial gets this many epochs, which is time for new streams to get past slow start.
	trialEpochs = 3
	// More streams pay if they add this much of what the old ones each carried.
	worthwhile = 0.25
	// Fewer streams do if they lose no more than this much of what those that have gone carried.
	tolerable = 0.35
)

// A trial remembers what a host did before its number of streams was changed.
type trial struct {
	target  int // to go back to
	before  reading
	settled bool // the epoch in which the change took effect has passed
	idle    int  // epochs that had too little work to tell anything
}

func (c *Controller) tryFewer(now time.Time) {
	if limit := c.Limit(); limit > 1 && now.After(c.floor.until) {
		c.trial = trial{target: c.target, before: c.level}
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
	case !saturated:
		if t.idle++; t.idle > 4*trialEpochs {
			c.trial = trial{}
		}
		return
	}
	c.level = c.level.plus(r)
	if more {
		c.judgeMore(s.Time, r)
	} else {
		c.judgeFewer(s)
	}
}

// change is how throughput has moved since the trial began, and how it would have if streams did not compete.
func (t *trial) change(r reading) (got, expected float64) {
	return r.throughput() - t.before.throughput(), t.before.throughput() * (r.busy()/t.before.busy() - 1)
}

func (c *Controller) judgeMore(now time.Time, r reading) {
	got, expected := c.trial.change(r)
	switch {
	case expected > 0 && got >= worthwhile*expected:
		c.trial, c.plateau, c.useful = trial{}, hold{}, c.target
	case c.level.epochs >= trialEpochs:
		c.takeBack()
		c.plateau.extend(now, longestHold)
	}
}

func (c *Controller) judgeFewer(s Sample) {
	got, expected := c.trial.change(c.level)
	switch {
	case s.Starved, c.level.epochs >= trialEpochs-1 && got < tolerable*min(0, expected):
		c.takeBack()
		c.floor.extend(s.Time, longestHold)
	case c.level.epochs >= trialEpochs-1:
		c.trial, c.floor, c.useful = trial{}, hold{}, c.target
		c.level.epochs = trialEpochs // so that the next step down may follow at once
		c.plateau.extend(s.Time, longestHold)
	}
}

func (c *Controller) takeBack() {
	c.setTarget(c.trial.target)
	c.trial = trial{}
}
