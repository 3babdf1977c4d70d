package store

import (
	"database/sql"
	"fmt"
	"maps"
	"sync"

	"github.com/sluice/sluice/model"
)

// These are what the account who.name has in the journal. A removed dataset counts until its rows are gone.
const (
	listedFiles = `(SELECT ifnull(sum(files), 0) FROM datasets JOIN listings ON dataset = id WHERE owner = who.name)`
	listedBytes = `(SELECT ifnull(sum(listed_bytes), 0) FROM datasets WHERE owner = who.name) +
		(SELECT ifnull(sum(size), 0) FROM sent_lists WHERE owner = who.name)`
)

// fileOverhead is about what a file's row and its entries in the indexes take, besides its text.
const fileOverhead = 120

// listingCaps holds the limits of the accounts whose listings have any. It is safe for concurrent use.
type listingCaps struct {
	mu sync.Mutex
	// byAccount is replaced, and never changed.
	byAccount map[string]model.AccountLimits
}

func (c *listingCaps) all() map[string]model.AccountLimits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byAccount
}

// CapListings holds an account's listings and sent lists to its MaxFiles and MaxListBytes. It does no I/O.
func (s *Store) CapListings(account string, limits model.AccountLimits) {
	s.caps.mu.Lock()
	defer s.caps.mu.Unlock()
	changed := map[string]model.AccountLimits{}
	maps.Copy(changed, s.caps.byAccount)
	changed[account] = limits
	if limits.MaxFiles == 0 && limits.MaxListBytes == 0 {
		delete(changed, account)
	}
	s.caps.byAccount = changed
}

// chargeListing counts what SaveListing is about to add and drop, and refuses it if that takes the owner past a cap.
// The listing's own row must have been saved.
func (s *Store) chargeListing(tx *sql.Tx, l Listing, files []*FileRecord, page []byte) error {
	caps := s.caps.all()
	if len(caps) == 0 {
		return nil
	}
	var owner string
	var counted model.FileID
	if err := tx.QueryRow(`SELECT owner, last_file FROM datasets WHERE id = ?`, l.Dataset).Scan(&owner, &counted); err != nil {
		return err
	}
	limits, isCapped := caps[owner]
	if !isCapped {
		return nil
	}
	added, last := len(page), counted
	for _, f := range files {
		if f.ID <= counted { // IDs only rise, so this file has been counted.
			continue
		}
		last = max(last, f.ID)
		added += fileOverhead + len(f.Path) + len(f.Digest) + len(f.Tag)
		for _, u := range f.URLs {
			added += len(u)
		}
	}
	_, err := tx.Exec(`UPDATE datasets SET last_file = ?2, listed_bytes = max(0, listed_bytes + ?3 -
		(SELECT ifnull(sum(length(content)), 0) FROM pages WHERE dataset = ?1 AND position <= ?4))
		WHERE id = ?1`, l.Dataset, last, added, l.Start)
	if err != nil || added == 0 {
		return err
	}
	return checkCaps(tx, owner, limits)
}

// checkCaps refuses a transaction that leaves an account with more in the journal than it may have.
func checkCaps(tx *sql.Tx, account string, limits model.AccountLimits) error {
	var files int64
	var bytes model.Bytes
	row := tx.QueryRow(`SELECT `+listedFiles+`, `+listedBytes+` FROM (SELECT ? AS name) AS who`, account)
	if err := row.Scan(&files, (*int64)(&bytes)); err != nil {
		return err
	}
	const remedy = "remove datasets that you have finished with, and their jobs, or ask an admin to raise"
	switch {
	case limits.MaxFiles > 0 && files > limits.MaxFiles:
		return model.Mark(model.ErrConflict,
			fmt.Errorf("the datasets of %s may have %d files in all: %s max_files", account, limits.MaxFiles, remedy))
	case limits.MaxListBytes > 0 && bytes > limits.MaxListBytes:
		return model.Mark(model.ErrConflict,
			fmt.Errorf("the lists and listings of %s may take %v in all: %s max_list_bytes", account, limits.MaxListBytes, remedy))
	}
	return nil
}
