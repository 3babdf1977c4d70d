package streams

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// MinPiece is the least that is worth a request of its own.
	MinPiece = 256 << 10
	// Where each range takes a new connection, that spends several round trips getting up to speed.
	minCostlyPiece = 4 << 20
	// But that is a small price for a file that would be late while streams stand idle.
	minHurriedPiece = 1 << 20
	// However near the server is, a request costs both ends some CPU.
	minLatency = 10 * time.Millisecond
	// These are guesses for a host that has not been measured: an ordinary wide-area path.
	usualPerStream = 5e6
	usualLatency   = 50 * time.Millisecond
)

// requestCost is how many bytes a stream of some rate could have carried while it waited for an answer.
func (c *Controller) requestCost(rate float64) float64 {
	return rate * max(minLatency, cmp.Or(c.latency, usualLatency)).Seconds()
}

// unhurried is the piece for a file that nothing waits for.
func (c *Controller) unhurried(size model.Bytes, rate, cost float64) float64 {
	share := float64(size) / float64(c.Limit())
	return min(max(share, 8*cost, rate/10), max(30*cost, 2*rate))
}

// Piece says how much of a file of that size one request should ask for.
//
// Every stream works on the oldest file that can use it, so that files arrive in
// the order they are needed. Only the cost of a request stops pieces from being tiny.
// If slots wait for urgent bytes, this file's among them, the streams share those
// equally, so that they finish together.
func (c *Controller) Piece(size, urgent model.Bytes) model.Bytes {
	rate := cmp.Or(c.flowRate, usualPerStream)
	if !c.warm {
		rate = max(rate, usualPerStream)
	}
	cost := c.requestCost(rate)
	piece := c.unhurried(size, rate, cost)
	if urgent > 0 {
		share := float64(urgent) / float64(c.Limit())
		if !c.warm {
			// A new connection carries little in a round trip, so a request costs less than it seems to.
			piece = min(share, 8*cost)
		} else {
			piece = min(piece, max(share, 2*cost))
		}
	}
	// A hundredth of a file holds up no slot for long, and spares a large one thousands of requests.
	hundredth := min(float64(size)/100, 2*rate, 4*MinPiece)
	return model.Bytes(max(MinPiece, piece, hundredth))
}

// Orders counts a dataset's files that are on order.
type Orders struct {
	Files int
	Bytes model.Bytes
}

// CostlyPiece is Piece where each range takes a new connection, and wastes what
// is on its way past its end. Pieces are large, unless the file would then come
// after it is due and the files on order leave streams to spare.
func (c *Controller) CostlyPiece(size model.Bytes, due time.Duration, ordered Orders) model.Bytes {
	rate := cmp.Or(c.best, usualPerStream)
	cost := c.requestCost(rate)
	streams := min(c.Limit(), c.useful)
	if c.perStream > 0 && c.plateau == 0 && ordered.Files <= c.useful {
		// More streams may pay, but they will be tried only if pieces wait for them.
		streams = c.server.cap(min(c.max, max(streams, 2*ordered.Files)))
	}
	const slowStartMargin = 0.7
	inTime := slowStartMargin * rate * due.Seconds()
	share := float64(ordered.Bytes) / float64(streams)
	largest := max(minCostlyPiece, c.unhurried(size, rate, 1.5*cost))
	return model.Bytes(min(largest, max(minHurriedPiece, 5*cost, inTime, share)))
}
