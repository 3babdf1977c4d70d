package catalog

import (
	"context"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Reopen has the next List go over a finished listing again, within the same pass.
// It then adds the files that are new or have changed, and drops none.
func (c *Catalog) Reopen(ctx context.Context, id model.DatasetID) error {
	l, err := c.listing(ctx, id)
	if err != nil {
		return err
	}
	return l.saveChange(ctx, func(s *store.Listing) { s.Ended = false })
}
