package batch

// Timeouts lets tests shorten the waits.
type Timeouts = timeouts

// WithTimeouts returns the options with other waits than the defaults.
func (o Options) WithTimeouts(t Timeouts) Options {
	o.timeouts = t
	return o
}
