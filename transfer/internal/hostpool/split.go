package hostpool

import (
	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// PieceSize says how much of a file one request should ask for, or that it should ask for all of it.
// The lease is the one that will make the request, or nil to ask about a usual one.
func (c *Claim) PieceSize(n streams.Need, lease *Lease) (size model.Bytes, whole bool) {
	h := c.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	costly := h.capabilities.CostlyRanges
	switch {
	case h.wholeOnly || costly && n.Size < 0:
		return 0, true
	case h.quota.scarce():
		// Each range would use up a request.
		const scarcePiece = 256 << 20
		return scarcePiece, false
	case costly:
		size = h.controller.CostlyPiece(n)
	case lease == nil:
		size = h.controller.Piece(n, 0)
	case lease.connection.rate == 0:
		size = h.controller.Stagger(h.controller.Piece(n, 0), n)
	default:
		size = h.controller.Piece(n, lease.connection.rate)
	}
	return h.controller.InWindow(size, n, costly), false
}

// NoRanges records that the claim's host cannot serve ranges that are tied to one version of a file.
func (c *Claim) NoRanges() {
	c.host.pool.mu.Lock()
	defer c.host.pool.mu.Unlock()
	c.host.wholeOnly = true
}
