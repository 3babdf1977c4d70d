// Package access decides who a caller is, and what authors may ask for.
package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/web/api"
)

// A Key is a token as the daemon knows it.
type Key struct {
	api.Token
	// JobID keeps a worker's token from passing to a later job of the same name.
	JobID model.JobID
	// Parent, if it is not zero, is the token whose end is this one's too.
	Parent  int64
	Session bool
}

// NewKey returns a key with a fresh secret, for a Keyring to add.
func NewKey(r api.TokenRequest) Key {
	key := Key{Token: api.Token{Grant: r.Grant, Secret: NewSecret()}}
	if r.Lifetime > 0 {
		key.Expires = time.Now().Add(r.Lifetime.Std()).Truncate(time.Millisecond)
	}
	return key
}

// Child is NewKey for a key that ends with k's token, at the latest.
func (k Key) Child(r api.TokenRequest) Key {
	child := NewKey(r)
	if child.Parent = k.ID; k.Session { // or each session could have maxChildren of its own
		child.Parent = k.Parent
	}
	if child.Expires.IsZero() || !k.Expires.IsZero() && k.Expires.Before(child.Expires) {
		child.Expires = k.Expires
	}
	return child
}

// Owner is the account that owns what the key creates. Admins act for the site.
func (k Key) Owner() string {
	if k.Role == api.Admin {
		return ""
	}
	return k.Account
}

func (k Key) expired() bool { return !k.Expires.IsZero() && !time.Now().Before(k.Expires) }

// Denyf formats an error that matches [api.ErrDenied].
func Denyf(format string, args ...any) error {
	return model.Mark(api.ErrDenied, fmt.Errorf(format, args...))
}

// NewSecret returns 130 random bits, which is too many to need a slow hash.
// The prefix lets scanners recognise a token that has leaked.
func NewSecret() string { return "sluice_" + rand.Text() }

// maxChildren keeps anyone but an admin from filling the keyring.
const maxChildren = 1000

// A Keyring holds a site's tokens, and answers from memory. It is safe for concurrent use.
type Keyring struct {
	store    *store.Store
	changing sync.Mutex
	byHash   atomic.Pointer[map[[sha256.Size]byte]Key]
}

// OpenKeyring reads the stored tokens.
func OpenKeyring(ctx context.Context, s *store.Store) (*Keyring, error) {
	r := &Keyring{store: s}
	return r, r.Tidy(ctx)
}

// Find returns the key that a secret stands for, if it is in force.
func (r *Keyring) Find(secret string) (Key, bool) {
	key, found := (*r.byHash.Load())[sha256.Sum256([]byte(secret))]
	return key, found && !key.expired()
}

// Keys returns those in force, oldest first.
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

// Add stores a key under its Secret, and returns it with its ID.
func (r *Keyring) Add(ctx context.Context, key Key) (Key, error) {
	hash := sha256.Sum256([]byte(key.Secret))
	key.Created = time.Now().Truncate(time.Millisecond)
	err := r.change(ctx, func() (err error) {
		if key.Parent != 0 && len(slices.DeleteFunc(r.Keys(), func(k Key) bool { return k.Parent != key.Parent })) >= maxChildren {
			return model.Invalidf("this token has %d sessions and workers' tokens already: revoke some, or use another token", maxChildren)
		}
		key.ID, err = r.store.AddToken(ctx, store.Token{
			Hash: hash[:], Role: string(key.Role), Account: key.Account, Job: key.JobID,
			Parent: key.Parent, Session: key.Session, Created: key.Created, Expires: key.Expires,
		})
		return err
	})
	return key, err
}

// Revoke ends a key and its children.
func (r *Keyring) Revoke(ctx context.Context, id int64) error {
	return r.change(ctx, func() error { return r.store.RemoveToken(ctx, id) })
}

// Tidy forgets the keys that have expired, or whose jobs have been removed.
func (r *Keyring) Tidy(ctx context.Context) error {
	return r.change(ctx, func() error { return r.store.RemoveTokensExpiredBy(ctx, time.Now()) })
}

// change reads all keys again after a write, as the store alone knows what cascades.
func (r *Keyring) change(ctx context.Context, write func() error) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	if err := write(); err != nil {
		return err
	}
	tokens, err := r.store.Tokens(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	byHash := make(map[[sha256.Size]byte]Key, len(tokens))
	for _, t := range tokens {
		grant := api.Grant{Role: api.Role(t.Role), Account: t.Account, Job: t.JobName}
		byHash[[sha256.Size]byte(t.Hash)] = Key{
			Token: api.Token{ID: t.ID, Grant: grant, Created: t.Created, Expires: t.Expires},
			JobID: t.Job, Parent: t.Parent, Session: t.Session,
		}
	}
	r.byHash.Store(&byHash)
	return nil
}
