package store

import "context"

// SiteID returns the ID that OpenSite gave, without counting as an opening.
func (s *Store) SiteID(ctx context.Context) (id string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT id FROM site`).Scan(&id)
	return id, err
}
