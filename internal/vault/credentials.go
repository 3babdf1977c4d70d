package vault

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/web/api"
)

const maxCredentials = 100

// A credential is what an index holds of one. The protocols read the rest from files.
type credential struct {
	Has           []string  `json:"has"`
	Stored        time.Time `json:"stored"`
	User          string    `json:"user,omitempty"`
	Password      string    `json:"password,omitempty"`
	Endpoint      string    `json:"endpoint,omitempty"`
	Region        string    `json:"region,omitempty"`
	RequesterPays bool      `json:"requester_pays,omitempty"`
}

// fileOf names the file of one key of a credential. A rotation keeps the name, so requests under way never miss it.
func fileOf(origin, key string) string { return fileName(origin) + "." + key }

// filesOf returns the parts of a request that go in files, by key.
func filesOf(r api.CredentialRequest) map[string]string {
	files := map[string]string{
		"token": r.Token, "certificate": r.Certificate, "key": r.Key, "ca": r.CA, "known_hosts": r.KnownHosts,
	}
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	return files
}

func keysOf(r api.CredentialRequest) []string {
	keys := slices.Collect(maps.Keys(filesOf(r)))
	for key, isSet := range map[string]bool{
		"user": r.User != "", "password": r.Password != "", "endpoint": r.Endpoint != "", "region": r.Region != "",
		"requester_pays": r.RequesterPays,
	} {
		if isSet {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Put stores an account's credential, in place of any that it has for the same server.
func (v *Vault) Put(account string, r api.CredentialRequest) (api.Credential, error) {
	r.Token = strings.TrimSpace(r.Token)
	if err := check(r); err != nil {
		return api.Credential{}, err
	}
	origin := model.URL(r.Origin).Origin()
	c := credential{
		Has: keysOf(r), Stored: time.Now().Truncate(time.Second),
		User: r.User, Password: r.Password, Endpoint: r.Endpoint, Region: r.Region, RequesterPays: r.RequesterPays,
	}
	err := v.update(account, func(saved *index) error {
		saved.Credentials[origin] = c
		if len(saved.Credentials) > maxCredentials {
			return model.Mark(model.ErrConflict, fmt.Errorf("an account may store %d credentials: delete one", maxCredentials))
		}
		for key, text := range filesOf(r) {
			path := filepath.Join(v.folder(account), fileOf(origin, key))
			if err := atomicfile.WriteDurable(path, 0o600, atomicfile.Text(text)); err != nil {
				return err
			}
		}
		return nil
	})
	return c.describe(origin), err
}

// Delete removes an account's credential for a server.
func (v *Vault) Delete(account, origin string) error {
	origin = model.URL(origin).Origin()
	return v.update(account, func(saved *index) error {
		if _, exists := saved.Credentials[origin]; !exists {
			return model.Mark(model.ErrNotFound, fmt.Errorf("this account has stored no credential for %q", origin))
		}
		delete(saved.Credentials, origin)
		return nil
	})
}

func (c credential) describe(origin string) api.Credential {
	return api.Credential{Origin: origin, Has: c.Has, Stored: c.Stored}
}

// Describe lists an account's credentials in order of origin, without their values.
func (v *Vault) Describe(account string) (described []api.Credential) {
	saved := v.index(account).Credentials
	for _, origin := range slices.Sorted(maps.Keys(saved)) {
		described = append(described, saved[origin].describe(origin))
	}
	return described
}

// Credentials returns an account's credentials as the protocols take them.
func (v *Vault) Credentials(account string) (all []remote.Credential) {
	for origin, c := range v.index(account).Credentials {
		path := func(key string) string {
			if !slices.Contains(c.Has, key) {
				return ""
			}
			return filepath.Join(v.folder(account), fileOf(origin, key))
		}
		all = append(all, remote.Credential{
			Origin: origin, User: c.User, Password: c.Password,
			TokenFile: path("token"), CertFile: path("certificate"), KeyFile: path("key"),
			CA: path("ca"), KnownHosts: path("known_hosts"),
			Endpoint: c.Endpoint, Region: c.Region, RequesterPays: c.RequesterPays,
		})
	}
	return all
}
