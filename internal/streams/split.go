package streams

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// MinSplit is the size up to which a file is never split.
	MinSplit = 256 << 10
	// minPiece is the least that is worth a request of its own.
	minPiece = MinSplit / 2
	// firstPiece is what TCP's slow start brings in its first five round trips.
	firstPiece = 440_000
	// A request should last between these many round trips, of which one is spent in waiting.
	minRoundTrips, maxRoundTrips = 3, 30
	// It lasts this many where the host can carry no more than a hopeless share of what the jobs would consume.
	thriftyRoundTrips, hopeless = 16, 0.6
	// A stream is expected to be at most this many times as fast as the streams have lately been at their best.
	luckiest = 1.25
	// However near the host is, a request may last this long.
	longRequest = 2 * time.Second

	// Where each range takes a new connection, that spends several round trips getting up to speed.
	minCostlyPiece = 4 << 20
	// MinCostlySplit is what such ranges come down to, for a file that would be late while streams stand idle.
	MinCostlySplit = 1 << 20

	// However near the server is, a request costs both ends some CPU.
	minLatency = 10 * time.Millisecond
	// These are guesses for a host that has not been measured: an ordinary wide-area path.
	usualPerStream = 5e6
	usualLatency   = 50 * time.Millisecond
)

// A Need says how large a file is and how soon it is wanted, which decides how it is split.
type Need struct {
	// Size is the file's, or model.UnknownSize.
	Size model.Bytes
	// Due is how soon the jobs will want it. Until their rate is known, they want it now.
	Due time.Duration
	// Ahead is how many bytes have yet to arrive, of this file and of those that are wanted before it.
	Ahead model.Bytes
	// Files and Bytes are what its dataset has on order.
	Files int
	Bytes model.Bytes
	// Window, unless it is zero, is how far ahead of its reader the file may be fetched.
	Window model.Bytes
}

func (c *Controller) roundTrip() time.Duration {
	return max(minLatency, cmp.Or(c.latency, usualLatency))
}

// Piece says how much of a file one request should ask for, on a stream whose
// last request went at some rate. That is zero for a stream that is new.
//
// Every stream works on the oldest file that can use it, so that files arrive in
// the order they are needed. Streams differ widely in speed, so a piece is a length
// of time: half of what is left before the file is due, or of what it needs to be whole. Pieces
// thus shrink toward the end of an urgent file, and its streams finish together.
func (c *Controller) Piece(n Need, rate model.Rate) model.Bytes {
	seconds := c.requestSeconds(n)
	switch {
	case rate == 0:
		return model.Bytes(max(firstPiece, c.perStream*seconds))
	case c.warm:
		// One that has been lucky will not stay so. The mean would be too low a bound while new streams are starting.
		rate = min(rate, model.Rate(luckiest*c.best))
	}
	return model.Bytes(max(minPiece, float64(rate)*seconds))
}

// requestSeconds is how long a request for part of a file should last.
func (c *Controller) requestSeconds(n Need) float64 {
	roundTrip := c.roundTrip().Seconds()
	seconds := n.Due.Seconds() / 2
	if c.warm {
		throughput := c.perStream * float64(c.Limit())
		seconds = max(seconds, float64(n.Ahead)/throughput/2)
		if c.peak < hopeless*float64(c.start.Rate) {
			// The jobs will wait however the bytes are ordered. All that counts is to waste few round trips.
			seconds = max(seconds, min(thriftyRoundTrips*roundTrip, float64(n.Bytes)/throughput/2))
		}
	}
	return min(max(seconds, minRoundTrips*roundTrip), max(longRequest.Seconds(), maxRoundTrips*roundTrip))
}

// Stagger shortens some of the first pieces of a large file on a host that has not been measured.
// Streams that began together then get out of step, so that the link is evenly used,
// and their next requests show early whether a queue is forming.
func (c *Controller) Stagger(piece model.Bytes, n Need) model.Bytes {
	const steps = 4
	if c.warm || n.Size < 2*firstPiece {
		return piece
	}
	c.staggered++
	return piece * model.Bytes(1+c.staggered%steps) / steps
}

// InWindow shortens a piece of a file that passes through a window. The window moves only
// when its first piece is whole, so it needs room for more pieces than there are streams.
func (c *Controller) InWindow(piece model.Bytes, n Need, costly bool) model.Bytes {
	const piecesPerStream, fewestPieces = 2, 4
	if n.Window == 0 {
		return piece
	}
	least := model.Bytes(MinSplit)
	if costly {
		// Such a piece is mostly round trips, so it is the number of them under way that fills the window.
		least = MinCostlySplit / 2
	}
	share := n.Window / model.Bytes(piecesPerStream*c.Limit())
	return max(1, min(piece, max(least, share), n.Window/fewestPieces))
}

// CostlyPiece is Piece where each range takes a new connection, and wastes what
// is on its way past its end. Pieces are large, unless the file would then come
// after it is due and the files on order leave streams to spare.
func (c *Controller) CostlyPiece(n Need) model.Bytes {
	rate := cmp.Or(c.best, usualPerStream)
	// This many bytes could have come while a request waited.
	cost := rate * c.roundTrip().Seconds()
	streams := min(c.Limit(), c.useful)
	if c.perStream > 0 && c.plateau == 0 && n.Files <= c.useful {
		// More streams may pay, but they will be tried only if pieces wait for them.
		streams = c.server.cap(min(c.max, max(streams, 2*n.Files)))
	}
	const slowStartMargin = 0.7
	inTime := slowStartMargin * cmp.Or(c.perStream, rate) * n.Due.Seconds()
	share := float64(n.Bytes) / float64(streams)
	hurried := max(MinCostlySplit, 5*cost, inTime, share)

	unhurried := min(max(float64(n.Size)/float64(c.Limit()), 12*cost), max(90*cost, rate*longRequest.Seconds()))
	return model.Bytes(min(hurried, max(minCostlyPiece, unhurried)))
}
