package streams

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	smallestPiece = 256 << 10
	// A new connection spends several round trips getting up to speed.
	smallestCostly = 4 << 20
	// But that is a small price while the budget leaves streams idle and slots starve.
	smallestCramped = 1 << 20
	// However near the server is, a request costs both ends some CPU.
	leastLatency = 10 * time.Millisecond
	// Guesses for a host that has not been measured: an ordinary wide-area path.
	usualPerStream = 5e6
	usualLatency   = 50 * time.Millisecond
)

// Piece says how much of a file of that size one request should ask for.
//
// Every stream works on the oldest file that can use it, so that files arrive
// in the order they are needed. What stops pieces from being tiny is the cost
// of a request: the bytes that a stream could have carried while it waited.
// That cost is tripled where ranges are costly. If urgent files are awaited by
// slots, this one among them, they share all the streams at a higher price.
func (c *Controller) Piece(size model.Bytes, urgent int, costly bool) model.Bytes {
	rate := cmp.Or(c.best, usualPerStream)
	cost := rate * max(leastLatency, cmp.Or(c.latency, usualLatency)).Seconds()
	least := model.Bytes(smallestPiece)
	if costly {
		cost, least = 3*cost, smallestCostly
	}
	if costly && !c.crampedAt.IsZero() && c.epoch.Time.Sub(c.crampedAt) < longestHold {
		return max(smallestCramped, model.Bytes(3*cost), size/model.Bytes(c.Limit()))
	}
	even := float64(size) / float64(c.Limit())
	piece := min(max(even, 4*cost, rate/10), max(30*cost, 2*rate))
	switch {
	case urgent > 0 && !costly && c.best == 0: // every stream is idle, and will be slow to start
		piece = min(even*float64(urgent), 2*cost)
	case urgent > 0:
		piece = min(piece, max(min(even*float64(urgent), 2*cost), cost))
	}
	// A hundredth of a file holds up no slot for long, and spares a large one thousands of requests.
	return max(least, model.Bytes(max(piece, min(float64(size)/100, 2*rate, 4*smallestPiece))))
}
