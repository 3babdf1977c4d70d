package sim

import "time"

// A clock jumps from each event to the next. Its times are seconds from the start.
type clock struct {
	now    float64
	events priorityQueue[func()]
}

func (c *clock) after(seconds float64, event func()) { c.events.push(c.now+seconds, event) }

// advance fires all the events of the next moment that has any.
func (c *clock) advance() {
	c.now = c.events.minKey()
	for c.events.len() > 0 && c.events.minKey() == c.now {
		event := c.events.pop()
		event()
	}
}

func (c *clock) time() time.Time { return time.Unix(0, 0).Add(duration(c.now)) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
