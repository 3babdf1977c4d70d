package vault

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func mustOpen(t *testing.T, dir string) *Vault {
	t.Helper()
	v, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// secretsOnDisk returns every word like "secret-12" in the files below dir, and checks that nobody else can read those.
func secretsOnDisk(t *testing.T, dir string) (secrets []string) {
	t.Helper()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if info.IsDir() {
			return nil
		}
		text, err := os.ReadFile(path)
		secrets = append(secrets, regexp.MustCompile(`secret-\d+`).FindAllString(string(text), -1)...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(secrets)
	return secrets
}

func TestOnlyTheLatestSecretsAreKeptAndEachServesItsOwnAccount(t *testing.T) {
	type owned struct{ account, origin string }
	accounts := []string{"ann", "Ann", ""}
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir() + "/secrets"
	v, want := mustOpen(t, dir), map[owned]string{}
	for step := range 60 {
		key := owned{accounts[random.IntN(len(accounts))], fmt.Sprintf("https://host%d.example.org", random.IntN(2))}
		secret := fmt.Sprint("secret-", step)
		var err, wantErr error
		switch random.IntN(3) {
		case 0:
			_, err = v.Put(key.account, api.CredentialRequest{Origin: key.origin, User: "u", Password: secret})
			want[key] = secret
		case 1:
			_, err = v.Put(key.account, api.CredentialRequest{Origin: key.origin + "/", Token: secret + "\n"})
			want[key] = secret
		default:
			if want[key] == "" {
				wantErr = model.ErrNotFound
			}
			err = v.Delete(key.account, key.origin)
			delete(want, key)
		}
		if !errors.Is(err, wantErr) {
			t.Fatalf("step %d: got %v, want %v", step, err, wantErr)
		}
		if random.IntN(4) == 0 {
			v = mustOpen(t, dir)
		}

		got := map[owned]string{}
		for _, account := range accounts {
			for _, c := range v.Credentials(account) {
				token, _ := os.ReadFile(c.TokenFile) // A password has no file.
				got[owned{account, c.Origin}] = cmp.Or(c.Password, string(token))
			}
		}
		if onDisk := secretsOnDisk(t, dir); !maps.Equal(got, want) || !slices.Equal(onDisk, slices.Sorted(maps.Values(want))) {
			t.Fatalf("step %d: got %v, with %q on the disk; want %v", step, got, onDisk, want)
		}
	}
}

func TestAnAccountAtItsLimitCanStillRotate(t *testing.T) {
	v := mustOpen(t, t.TempDir())
	put := func(account string, host int) error {
		_, err := v.Put(account, api.CredentialRequest{Origin: fmt.Sprint("https://host", host), User: "u"})
		return err
	}
	for host := range maxCredentials {
		if err := put("ann", host); err != nil {
			t.Fatal(err)
		}
	}
	if err := put("ann", maxCredentials); !errors.Is(err, model.ErrConflict) || len(v.Describe("ann")) != maxCredentials {
		t.Errorf("one too many: got %v, and %d are stored", err, len(v.Describe("ann")))
	}
	if err := errors.Join(put("ann", 0), put("bob", 0)); err != nil {
		t.Error(err)
	}
}

func TestARefusalNamesTheFieldAndNeverItsValue(t *testing.T) {
	v := mustOpen(t, t.TempDir())
	const secret = "hunter2"
	for field, request := range map[string]api.CredentialRequest{
		"origin":      {Origin: "https://u:" + secret + "@host", User: "u"},
		"user":        {Password: secret},
		"password":    {User: "u", Password: secret + "\r\nDELE x"},
		"token":       {Token: secret + strings.Repeat("x", maxValueBytes+1-len(secret))},
		"key":         {Key: secret},
		"certificate": {Certificate: secret},
		"ca":          {CA: secret},
	} {
		request.Origin = cmp.Or(request.Origin, "https://host")
		_, err := v.Put("ann", request)
		if refusal, ok := errors.AsType[*model.FieldError](err); !ok || refusal.Field != field || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", field, err)
		}
	}
	if stored := v.Describe("ann"); len(stored) > 0 {
		t.Errorf("%v was stored", stored)
	}
}

func TestAWebhookKeyLastsUntilItIsReplaced(t *testing.T) {
	dir := t.TempDir()
	must := func(key []byte, err error) []byte {
		t.Helper()
		if err != nil || len(key) == 0 {
			t.Fatalf("got %x, %v", key, err)
		}
		return key
	}
	first := must(mustOpen(t, dir).WebhookKey("ann"))
	v := mustOpen(t, dir)
	if !bytes.Equal(must(v.WebhookKey("ann")), first) || bytes.Equal(must(v.WebhookKey("bob")), first) {
		t.Error("the key did not outlast a restart, or is another account's too")
	}
	if second := must(v.NewWebhookKey("ann")); bytes.Equal(second, first) || !bytes.Equal(must(v.WebhookKey("ann")), second) {
		t.Error("the key was not replaced")
	}
}
