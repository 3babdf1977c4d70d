package hostpool

import (
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// A Need says how large a file is and how soon it is wanted, which decides how it is split.
type Need struct {
	// Size is the file's, or model.UnknownSize.
	Size model.Bytes
	// Urgent is how many bytes slots are waiting for, if this file's are among them.
	Urgent model.Bytes
	// Due is how soon the jobs will want the file, and Ordered is what their dataset has on order.
	Due     time.Duration
	Ordered streams.Orders
}

// PieceSize says how much of a file one request should ask for, or that it should ask for all of it.
func (c *Claim) PieceSize(n Need) (size model.Bytes, whole bool) {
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
		return h.controller.CostlyPiece(n.Size, n.Due, n.Ordered), false
	}
	return h.controller.Piece(max(0, n.Size), n.Urgent), false
}

// NoRanges records that the claim's host cannot serve ranges that are tied to one version of a file.
func (c *Claim) NoRanges() {
	c.host.pool.mu.Lock()
	defer c.host.pool.mu.Unlock()
	c.host.wholeOnly = true
}
