// Package vault keeps the secrets that accounts store through the API: their credentials, and the keys
// that sign their webhooks. They are in files that only the daemon's user can read, and not in the
// journal, so that a deleted secret leaves nothing behind and no backup can bring it back.
package vault

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/internal/atomicfile"
)

const indexFile = "index.json"

// A Vault has a folder for each account. It is safe for concurrent use.
type Vault struct {
	dir string
	// writeMu makes changes take turns. Readers take only mu, which is never held during I/O.
	writeMu sync.Mutex
	mu      sync.RWMutex
	// accounts has indexes that are replaced, and never changed.
	accounts map[string]index
}

// An index is the content of an account's indexFile.
type index struct {
	Account     string                `json:"account"`
	Credentials map[string]credential `json:"credentials"` // by origin
	WebhookKey  []byte                `json:"webhook_key,omitempty"`
}

// Open reads the vault in a folder, which need not exist yet.
func Open(dir string) (*Vault, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	v := &Vault{dir: dir, accounts: map[string]index{}}
	folders, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, folder := range folders {
		path := filepath.Join(dir, folder.Name(), indexFile)
		text, err := os.ReadFile(path)
		if !folder.IsDir() || errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var saved index
		if json.Unmarshal(text, &saved) != nil { // The error could quote a secret.
			return nil, fmt.Errorf("%s is damaged: delete its folder, and have its account store its credentials again", path)
		}
		v.accounts[saved.Account] = saved
	}
	return v, nil
}

// fileName makes a name of any text. Some filesystems would confuse two that differ only in case.
func fileName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (v *Vault) folder(account string) string { return filepath.Join(v.dir, fileName(account)) }

func (v *Vault) index(account string) index {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.accounts[account]
}

// update saves a changed copy of an account's index, and then deletes the files that it no longer names.
func (v *Vault) update(account string, change func(*index) error) error {
	v.writeMu.Lock()
	defer v.writeMu.Unlock()
	if err := os.MkdirAll(v.folder(account), 0o700); err != nil {
		return err
	}
	old := v.index(account)
	changed := index{Account: account, Credentials: map[string]credential{}, WebhookKey: old.WebhookKey}
	maps.Copy(changed.Credentials, old.Credentials)
	if err := change(&changed); err != nil {
		return err
	}
	encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(changed) }
	if err := atomicfile.WriteDurable(filepath.Join(v.folder(account), indexFile), 0o600, encode); err != nil {
		return err
	}
	v.mu.Lock()
	v.accounts[account] = changed
	v.mu.Unlock()
	return v.removeUnnamedFiles(changed)
}

func (v *Vault) removeUnnamedFiles(saved index) error {
	named := map[string]bool{indexFile: true}
	for origin, c := range saved.Credentials {
		for _, key := range c.Has {
			named[fileOf(origin, key)] = true
		}
	}
	folder := v.folder(saved.Account)
	files, err := os.ReadDir(folder)
	for _, file := range files {
		if !named[file.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(folder, file.Name())))
		}
	}
	return err
}
