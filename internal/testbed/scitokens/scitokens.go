// Package scitokens issues bearer tokens that a real XRootD accepts, with no issuer to ask for its keys.
package scitokens

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3" // The library that checks tokens keeps issuers' keys in SQLite.

	"github.com/sluice/sluice/internal/testbed"
)

const (
	issuerURL = "https://localhost/issuer"
	audience  = "https://wlcg.cern.ch/jwt/v1/any"
)

var encode = base64.RawURLEncoding.EncodeToString

// An Issuer signs tokens.
type Issuer struct{ key *rsa.PrivateKey }

// NewIssuer makes an issuer whose key is known to the servers that the test starts from now on.
func NewIssuer(t *testing.T) Issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	cache := testbed.PublicDir(t)
	t.Setenv("XDG_CACHE_HOME", cache)
	// The name is misspelt in the library too.
	path := testbed.WriteFile(t, filepath.Join(cache, "scitokens", "scitokens_cpp.sqllite"), nil, 0o666)
	must(t, os.Chmod(filepath.Dir(path), 0o777))
	must(t, os.Chmod(path, 0o666))
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer db.Close()
	keys := fmt.Sprintf(`{"jwks": {"keys": [{"kty": "RSA", "alg": "RS256", "kid": "k", "e": "AQAB", "n": %q}]},
		"expires": %d, "next_update": %[2]d}`, encode(key.N.Bytes()), time.Now().Add(24*time.Hour).Unix())
	_, err = db.Exec(`CREATE TABLE keycache (issuer TEXT UNIQUE PRIMARY KEY NOT NULL, keys TEXT NOT NULL);
		INSERT INTO keycache VALUES (?, ?)`, issuerURL, keys)
	must(t, err)
	return Issuer{key}
}

// Token may read and write everything, until its life has passed.
func (i Issuer) Token(t *testing.T, life time.Duration) string {
	t.Helper()
	expiry := time.Now().Add(life)
	claims := fmt.Sprintf(`{"iss": %q, "aud": %q, "sub": "test", "jti": %q, "wlcg.ver": "1.0", "iat": %d, "nbf": %[4]d, "exp": %d,
		"scope": "storage.read:/ storage.create:/ storage.modify:/"}`,
		issuerURL, audience, rand.Text(), expiry.Add(-2*time.Hour).Unix(), expiry.Unix())
	signed := encode([]byte(`{"alg": "RS256", "typ": "JWT", "kid": "k"}`)) + "." + encode([]byte(claims))
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, sum[:])
	must(t, err)
	return signed + "." + encode(signature)
}

// XRootDDirectives have a server speak TLS with a certificate from ca, and admit only the issuer's tokens.
func (Issuer) XRootDDirectives(t *testing.T, ca testbed.Identity) string {
	t.Helper()
	dir := testbed.PublicDir(t)
	host := ca.Issue(t, "localhost")
	key, err := os.ReadFile(host.KeyFile)
	must(t, err)
	keyFile := testbed.WriteFile(t, filepath.Join(dir, "key.pem"), key, 0o400)
	testbed.GiveToServers(t, keyFile)
	config := fmt.Sprintf("[Global]\naudience = %s\n[Issuer test]\nissuer = %s\nbase_path = /\n", audience, issuerURL)
	return fmt.Sprintf(`xrd.tls %s %s
xrd.tlsca certfile %s
xrootd.seclib libXrdSec.so
sec.protocol ztn
ofs.authorize
acc.authdb %s
ofs.authlib ++ libXrdAccSciTokens.so config=%s`,
		host.CertFile, keyFile, ca.CertFile,
		testbed.WriteFile(t, filepath.Join(dir, "authdb"), nil, 0o644),
		testbed.WriteFile(t, filepath.Join(dir, "tokens.cfg"), []byte(config), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
