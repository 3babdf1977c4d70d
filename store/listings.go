package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/sluice/sluice/model"
)

// A Listing is how far the current pass over a dataset has come.
type Listing struct {
	Dataset model.DatasetID
	// Files and pages of this pass have positions after Start, up to End.
	Start, End int64
	Files      int64
	Columns    []string
	Ended      bool
	// Recent is the first of the files that are not indexed yet, or zero.
	Recent model.FileID
}

// A Page is some consecutive rows of a listing, as the catalog encodes them.
type Page struct {
	Position int64
	Content  []byte
}

// Listing returns the dataset's listing, which is empty until one is saved.
func (s *Store) Listing(ctx context.Context, dataset model.DatasetID) (Listing, error) {
	found, err := collect(ctx, s, func(rows *sql.Rows, l *Listing) error {
		var columns []byte
		if err := rows.Scan(&l.Dataset, &l.Start, &l.End, &l.Files, &columns, &l.Ended, &l.Recent); err != nil {
			return err
		}
		return json.Unmarshal(columns, &l.Columns)
	}, `SELECT dataset, start, end, files, columns, ended, recent FROM listings WHERE dataset = ?`, dataset)
	if len(found) == 0 {
		return Listing{Dataset: dataset}, err
	}
	return found[0], nil
}

// SaveListing commits l together with the files that it has gained or changed
// and, unless it is nil, a page at l.End. Pages of earlier passes are dropped.
func (s *Store) SaveListing(ctx context.Context, l Listing, files []*FileRecord, page []byte) error {
	columns, err := json.Marshal(l.Columns)
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.Exec(`REPLACE INTO listings VALUES (?, ?, ?, ?, ?, ?, ?)`,
			l.Dataset, l.Start, l.End, l.Files, string(columns), l.Ended, l.Recent); err != nil {
			return err
		}
		if err := s.chargeListing(tx, l, files, page); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM pages WHERE dataset = ? AND position <= ?`, l.Dataset, l.Start); err != nil {
			return err
		}
		if page != nil {
			if _, err := tx.Exec(`INSERT INTO pages VALUES (?, ?, ?)`, l.Dataset, l.End, page); err != nil {
				return err
			}
		}
		return saveFiles(tx, files)
	})
}

// NextPage returns the dataset's first page after one position and up to another, if there is one.
func (s *Store) NextPage(ctx context.Context, dataset model.DatasetID, after, upTo int64) (Page, bool, error) {
	pages, err := collect(ctx, s, func(rows *sql.Rows, p *Page) error { return rows.Scan(&p.Position, &p.Content) },
		`SELECT position, content FROM pages WHERE dataset = ? AND position > ? AND position <= ? ORDER BY position LIMIT 1`,
		dataset, after, upTo)
	if len(pages) == 0 {
		return Page{}, false, err
	}
	return pages[0], true, nil
}
