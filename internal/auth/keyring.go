package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/web/api"
)

// maxChildren keeps anyone but an admin from filling the keyring.
const maxChildren = 1000

// A TokenStore is the part of the journal that holds tokens.
type TokenStore interface {
	AddToken(ctx context.Context, t store.Token) (id int64, err error)
	Tokens(ctx context.Context) ([]store.Token, error)
	RemoveToken(ctx context.Context, id int64) error
	RemoveTokensExpiredBy(ctx context.Context, t time.Time) error
}

type secretHash = [sha256.Size]byte

// A Keyring holds a site's tokens, and looks them up in memory. It is safe for concurrent use.
type Keyring struct {
	store   TokenStore
	writeMu sync.Mutex // makes changes take turns; lookups do not take it
	byHash  atomic.Pointer[map[secretHash]Key]
}

// OpenKeyring reads the stored tokens.
func OpenKeyring(ctx context.Context, tokens TokenStore) (*Keyring, error) {
	r := &Keyring{store: tokens}
	if err := r.Prune(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// Find returns the key that a secret stands for, unless it is unknown, revoked or expired.
func (r *Keyring) Find(secret string) (Key, bool) {
	keys := *r.byHash.Load()
	key, found := keys[sha256.Sum256([]byte(secret))]
	return key, found && !key.expired()
}

// Keys returns the valid keys, oldest first.
func (r *Keyring) Keys() []Key {
	var keys []Key
	for _, key := range *r.byHash.Load() {
		if !key.expired() {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Compare(a.ID, b.ID) })
	return keys
}

// Add stores a key under the hash of its Secret, and returns it with its ID.
func (r *Keyring) Add(ctx context.Context, key Key) (Key, error) {
	hash := sha256.Sum256([]byte(key.Secret))
	key.Created = time.Now().Truncate(time.Millisecond)
	err := r.update(ctx, func() (err error) {
		if key.Parent != 0 && r.countChildren(key.Parent) >= maxChildren {
			return model.Invalidf(
				"this token has %d sessions and workers' tokens already: revoke some, or use another token", maxChildren)
		}
		key.ID, err = r.store.AddToken(ctx, store.Token{
			Hash:    hash[:],
			Role:    string(key.Role),
			Account: key.Account,
			Job:     key.JobID,
			Parent:  key.Parent,
			Session: key.Session,
			Created: key.Created,
			Expires: key.Expires,
		})
		return err
	})
	return key, err
}

func (r *Keyring) countChildren(parent int64) (count int) {
	for _, key := range *r.byHash.Load() {
		if key.Parent == parent && !key.expired() {
			count++
		}
	}
	return count
}

// Revoke ends a key and its children.
func (r *Keyring) Revoke(ctx context.Context, id int64) error {
	return r.update(ctx, func() error { return r.store.RemoveToken(ctx, id) })
}

// Prune forgets the keys that have expired, and those whose jobs have been removed.
func (r *Keyring) Prune(ctx context.Context) error {
	return r.update(ctx, func() error { return r.store.RemoveTokensExpiredBy(ctx, time.Now()) })
}

// update runs write and then reads all keys again, because only the store knows which deletions cascade.
func (r *Keyring) update(ctx context.Context, write func() error) error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	if err := write(); err != nil {
		return err
	}
	// The write has happened, so memory must follow it even if the caller has gone.
	tokens, err := r.store.Tokens(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	byHash := make(map[secretHash]Key, len(tokens))
	for _, t := range tokens {
		grant := api.Grant{Role: api.Role(t.Role), Account: t.Account, Job: t.JobName}
		byHash[secretHash(t.Hash)] = Key{
			Token:   api.Token{ID: t.ID, Grant: grant, Created: t.Created, Expires: t.Expires},
			JobID:   t.Job,
			Parent:  t.Parent,
			Session: t.Session,
		}
	}
	r.byHash.Store(&byHash)
	return nil
}
