package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/web/api"
)

func TestATokenAndItsSessionsShareOneCapOnChildren(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	journal, err := store.Open(t.Context(), filepath.Join(t.TempDir(), model.JournalFile), store.Options{})
	must(err)
	defer journal.Close()
	ring, err := OpenKeyring(t.Context(), journal)
	must(err)
	request := api.TokenRequest{Grant: api.Grant{Role: api.Author, Account: "ann"}}
	token, err := ring.Add(t.Context(), NewKey(request))
	must(err)
	// These go straight into the store, since the keyring would read them all again after each one.
	for i := range maxChildren - 1 {
		hash := sha256.Sum256(fmt.Append(nil, i))
		_, err := journal.AddToken(t.Context(), store.Token{
			Hash: hash[:], Role: "author", Account: "ann", Parent: token.ID, Session: true, Created: time.Now(),
		})
		must(err)
	}
	must(ring.Prune(t.Context()))
	session := token.NewChild(request)
	session.Session = true
	session, err = ring.Add(t.Context(), session)
	must(err)
	for _, parent := range []Key{token, session} {
		if _, err := ring.Add(t.Context(), parent.NewChild(request)); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("one more child of key %d got %v", parent.ID, err)
		}
	}
	must(ring.Revoke(t.Context(), token.ID))
	if left := ring.Keys(); len(left) > 0 {
		t.Errorf("%d keys outlived their token", len(left))
	}
}
