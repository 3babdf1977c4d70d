package streams

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// SmallestPiece is the least that is worth a request of its own.
	SmallestPiece = 256 << 10
	// A new connection spends several round trips getting up to speed.
	smallestCostly = 4 << 20
	// But that is a small price for a file that would be late while streams stand idle.
	smallestHurried = 1 << 20
	// However near the server is, a request costs both ends some CPU.
	leastLatency = 10 * time.Millisecond
	// Guesses for a host that has not been measured: an ordinary wide-area path.
	usualPerStream = 5e6
	usualLatency   = 50 * time.Millisecond
)

// pace returns what one stream carries in a second, and the cost of a request:
// the bytes that the stream could have carried while it waited.
func (c *Controller) pace() (rate, cost float64) {
	rate = cmp.Or(c.best, usualPerStream)
	return rate, rate * max(leastLatency, cmp.Or(c.latency, usualLatency)).Seconds()
}

// leisurely is the piece for a file that nothing waits for.
func (c *Controller) leisurely(size model.Bytes, rate, cost float64) float64 {
	return min(max(float64(size)/float64(c.Limit()), 4*cost, rate/10), max(30*cost, 2*rate))
}

// Piece says how much of a file of that size one request should ask for.
//
// Every stream works on the oldest file that can use it, so that files arrive in
// the order they are needed. Only the cost of a request stops pieces from being tiny.
// If slots wait for urgent bytes, this file's among them, those share all the streams at a higher price.
func (c *Controller) Piece(size, urgent model.Bytes) model.Bytes {
	rate, cost := c.pace()
	piece := c.leisurely(size, rate, cost)
	switch shared := float64(urgent) / float64(c.Limit()); {
	case urgent > 0 && c.best == 0:
		piece = min(shared, 8*cost) // what is left over would go to streams that are newer still
	case urgent > 0:
		piece = min(piece, max(min(shared, 2*cost), cost))
	}
	// A hundredth of a file holds up no slot for long, and spares a large one thousands of requests.
	return max(SmallestPiece, model.Bytes(max(piece, min(float64(size)/100, 2*rate, 4*SmallestPiece))))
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
	rate, cost := c.pace()
	streams := min(c.Limit(), c.useful)
	if c.perStream > 0 && c.plateau.length == 0 && ordered.Files <= c.useful { // more may pay, but will be tried only if pieces wait for them
		streams = min(cmp.Or(c.allowed, c.most), max(streams, 2*ordered.Files))
	}
	const margin = 0.7 // for slow start
	inTime, fair := margin*rate*due.Seconds(), float64(ordered.Bytes)/float64(streams)
	return model.Bytes(min(max(smallestCostly, c.leisurely(size, rate, 3*cost)), max(smallestHurried, 5*cost, inTime, fair)))
}
