// Package auth decides who a caller is. It makes, stores and revokes the
// tokens of the API. What a caller may then do is decided in package access.
package auth

import (
	"crypto/rand"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A Key is a token together with what only the daemon knows about it.
type Key struct {
	api.Token
	// JobID keeps a worker's token from passing to a later job of the same name.
	JobID model.JobID
	// Parent is the ID of the token that this key is revoked with, or zero.
	Parent int64
	// Session says that the secret is a browser's cookie, and not a bearer token.
	Session bool
}

// NewKey returns a key with a fresh secret. It is valid once a Keyring has added it.
func NewKey(r api.TokenRequest) Key {
	key := Key{Token: api.Token{Grant: r.Grant, Secret: NewSecret()}}
	if r.Lifetime > 0 {
		key.Expires = time.Now().Add(r.Lifetime.Std()).Truncate(time.Millisecond)
	}
	return key
}

// NewChild is like NewKey, but the new key ends no later than k's token does.
func (k Key) NewChild(r api.TokenRequest) Key {
	child := NewKey(r)
	child.Parent = k.ID
	if k.Session {
		// The child belongs to the token that signed in. Otherwise each session could have maxChildren of its own.
		child.Parent = k.Parent
	}
	if !k.Expires.IsZero() && (child.Expires.IsZero() || k.Expires.Before(child.Expires)) {
		child.Expires = k.Expires
	}
	return child
}

// Owner returns the account that owns what the key creates. An admin acts for the site, whose account is empty.
func (k Key) Owner() string {
	if k.Role == api.Admin {
		return ""
	}
	return k.Account
}

func (k Key) expired() bool { return !k.Expires.IsZero() && !time.Now().Before(k.Expires) }

// NewSecret returns 130 random bits, which is too many to need a slow hash.
// The prefix lets scanners recognise a token that has leaked.
func NewSecret() string { return "sluice_" + rand.Text() }
