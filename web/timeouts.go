package web

import "time"

// The limits that the handlers expect of the http.Server that runs them.
const (
	// ReadTimeout is how long a request may take to arrive.
	ReadTimeout = 10 * time.Second
	// WriteTimeout leaves time for the longest wait for a lease, and then for the reply.
	WriteTimeout = maxLeaseWait + replyTimeout

	// replyTimeout is how long a client may leave a reply unread.
	replyTimeout = 30 * time.Second
)
