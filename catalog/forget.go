package catalog

import "github.com/sluice/sluice/model"

// Forget frees what is held in memory for a dataset that has been deleted.
func (c *Catalog) Forget(id model.DatasetID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listings, id)
}
