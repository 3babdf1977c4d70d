package model

import "time"

// A HostMemory is what a site has learnt of a server that has worked, for later runs to start from.
type HostMemory struct {
	Origin string
	// Needed is how many streams paid, and Allowed how many the server accepts. Either is zero if it is unknown.
	Needed, Allowed int
	// Seen is about when it last worked.
	Seen time.Time
}
