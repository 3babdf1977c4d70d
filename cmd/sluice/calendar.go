package main

import "time"

// clockDoubt is how long someone has to put right a clock that has jumped.
const clockDoubt = 24 * time.Hour

// A calendar says whether the date can be trusted with deleting records by their age.
type calendar struct{ looked, jumped time.Time }

// trusted compares how far the date has moved since the last look with the time that has really passed.
func (c *calendar) trusted(now time.Time) bool {
	if drift := now.Round(0).Sub(c.looked.Round(0)) - now.Sub(c.looked); drift.Abs() > time.Minute {
		c.jumped = now
	}
	c.looked = now
	return c.jumped.IsZero() || now.Sub(c.jumped) > clockDoubt
}
