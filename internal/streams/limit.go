package streams

import "time"

const (
	minBackoff = time.Second
	// A server's limit is leant on at least this often, since it may have been a passing one.
	maxLeanBackoff = 15 * time.Second
)

// A backoff is a wait that doubles each time that it proves too short.
type backoff struct {
	until  time.Time
	length time.Duration
}

func (b *backoff) due(now time.Time) bool { return now.After(b.until) }

func (b *backoff) extend(now time.Time, longest time.Duration) {
	b.length = min(longest, max(minBackoff, 2*b.length))
	b.until = now.Add(b.length)
}

// A serverLimit is what refusals have shown of how many streams a server accepts.
type serverLimit struct {
	proven int // it has accepted this many; zero until it refuses a stream
	extra  int // and this many more are on trial
	// firm says that it went on serving the others when it refused one, so that it was not simply out of service.
	firm     bool
	nextLean backoff
}

// cap lowers a number of streams to the limit.
func (l *serverLimit) cap(streams int) int {
	if l.proven == 0 {
		return streams
	}
	return min(streams, l.proven+l.extra)
}

func (l *serverLimit) recall(now time.Time, allowed int) {
	if allowed > 0 {
		*l = serverLimit{proven: allowed, firm: true, nextLean: backoff{now.Add(maxLeanBackoff), maxLeanBackoff}}
	}
}

func (l *serverLimit) refused(now time.Time, others int) {
	if l.extra > 0 || l.proven == 0 {
		l.nextLean.extend(now, maxLeanBackoff)
	} else {
		l.nextLean.until = now.Add(l.nextLean.length)
	}
	l.proven = max(1, others)
	l.extra = 0
	l.firm = others > 0
}

// lean tries more streams than the limit, and twice as many more each time that those are accepted.
func (l *serverLimit) lean(now time.Time) {
	if !l.nextLean.due(now) {
		return
	}
	if l.extra > 0 {
		l.firm = false
	}
	l.proven += l.extra
	l.extra = max(1, 2*l.extra)
}
