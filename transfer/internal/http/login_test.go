package http

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, location string) *url.URL {
	t.Helper()
	u, err := url.Parse(location)
	must(t, err)
	return u
}

// A client reads URLs as one account.
type client struct {
	*testing.T
	dialer remote.Dialer
}

func newClient(t *testing.T, o remote.Options) client { return client{t, New(remote.NewAccess(o))} }

func (c client) get(location string) (string, error) {
	conn, err := c.dialer.Dial(c.Context(), parse(c, location))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	body, err := conn.Open(c.Context(), remote.Request{URL: parse(c, location)})
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

func (c client) gets(location, want string) {
	c.Helper()
	if got, err := c.get(location); got != want || err != nil {
		c.Errorf("%s gave %q, %v; want %q", location, got, err, want)
	}
}

func (c client) isRefused(location string, want remote.Kind, advice string) {
	c.Helper()
	_, err := c.get(location)
	if !remote.Is(err, want) || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hush") {
		c.Errorf("%s gave %v; want verdict %d, %q and no secret", location, err, want, advice)
	}
}

// trustedCA also clears whatever credentials the person who runs the tests has.
func trustedCA(t *testing.T) testbed.Identity {
	ca := testbed.NewCA(t)
	for _, name := range []string{"BEARER_TOKEN", "BEARER_TOKEN_FILE", "X509_USER_PROXY", "X509_USER_CERT", "NETRC", remote.TrustVariable} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("X509_CERT_DIR", ca.CertFile)
	return ca
}

func secretFile(t *testing.T, content string) string {
	return testbed.WriteFile(t, filepath.Join(t.TempDir(), "secret"), []byte(content), 0o600)
}

func TestCertificatesAreVerified(t *testing.T) {
	ca := trustedCA(t)
	s := testbed.NginxTLS(t, ca, "return 200 data;")
	newClient(t, remote.Options{}).gets(s.URL+"file", "data")
	newClient(t, remote.Options{}).isRefused(strings.Replace(testbed.Nginx(t).URL, "http", "https", 1), remote.Unusable, "scheme")

	t.Setenv("X509_CERT_DIR", testbed.NewCA(t).CertFile)
	newClient(t, remote.Options{}).isRefused(s.URL+"file", remote.Unauthorized, "X509_CERT_DIR")
	newClient(t, remote.Options{Credentials: []remote.Credential{{Origin: s.URL, CA: ca.CertFile}}}).gets(s.URL+"file", "data")
	t.Setenv("X509_CERT_DIR", secretFile(t, "not a certificate"))
	newClient(t, remote.Options{}).isRefused(s.URL+"file", remote.Unauthorized, "PEM")
}

func TestClientCertificate(t *testing.T) {
	ca := trustedCA(t)
	s := testbed.NginxTLS(t, ca, fmt.Sprintf(`ssl_client_certificate %q; ssl_verify_client optional;
		if ($ssl_client_verify != SUCCESS) { return 401; } return 200 $ssl_client_s_dn;`, ca.CertFile))
	own := newClient(t, remote.Options{})
	own.isRefused(s.URL+"who", remote.Unauthorized, "401")
	use := func(i testbed.Identity) {
		t.Setenv("X509_USER_CERT", i.CertFile)
		t.Setenv("X509_USER_KEY", i.KeyFile)
	}
	use(ca.Sign(t, &x509.Certificate{NotAfter: time.Now().Add(-time.Hour)}))
	own.isRefused(s.URL+"who", remote.Expired, "renew")
	use(ca.Issue(t, "alice"))
	own.gets(s.URL+"who", "CN=alice,O=Test")
	newClient(t, remote.Options{NoAmbient: true}).isRefused(s.URL+"who", remote.Unauthorized, "401")
}

func TestAnExpiredCertificateMattersOnlyWhereOneIsRequired(t *testing.T) {
	ca := trustedCA(t)
	serve := func(verify, answer string) string {
		return testbed.NginxTLS(t, ca, fmt.Sprintf("ssl_client_certificate %q; ssl_verify_client %s; %s", ca.CertFile, verify, answer)).URL + "f"
	}
	public, byToken, required := serve("optional", "return 200 data;"), serve("optional", echo), serve("on", "location / { return 200 data; }")
	proxy := ca.GridProxy(t, "alice", time.Now().Add(-time.Minute))
	t.Setenv("X509_USER_PROXY", proxy)
	t.Setenv("BEARER_TOKEN", "token")
	own := newClient(t, remote.Options{Named: []string{byToken}})
	own.gets(public, "data")
	own.gets(byToken, "Bearer token")

	conn := own.dial(required)
	if _, err := conn.Stat(t.Context(), parse(t, required)); !remote.Is(err, remote.Expired) {
		t.Errorf("got %v, want a wait for the certificate to be renewed", err)
	}
	renewed := ca.Issue(t, "alice")
	t.Setenv("X509_USER_PROXY", "")
	t.Setenv("X509_USER_CERT", renewed.CertFile)
	t.Setenv("X509_USER_KEY", renewed.KeyFile)
	own.reads(conn, required, "data")
}

func jwt(claims string) string {
	return "hush." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature"
}

// echo asks for a token, and then shows what it was given.
const echo = `if ($http_authorization = "") { return 401; } return 200 $http_authorization;`

func TestTokenDiscovery(t *testing.T) {
	s := testbed.NginxTLS(t, trustedCA(t), echo)
	own, runtime := newClient(t, remote.Options{Named: []string{s.URL}}), t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", runtime)
	testbed.WriteFile(t, filepath.Join(runtime, fmt.Sprint("bt_u", os.Getuid())), []byte("third\n"), 0o600)
	own.gets(s.URL+"f", "Bearer third")
	t.Setenv("BEARER_TOKEN_FILE", secretFile(t, "\ufeff second\r\n"))
	own.gets(s.URL+"f", "Bearer second")
	t.Setenv("BEARER_TOKEN", "first")
	own.gets(s.URL+"f", "Bearer first")
	t.Setenv("BEARER_TOKEN", "hush\r\nX-Injected: 1")
	own.isRefused(s.URL+"f", remote.Unauthorized, "one bearer token")
}

func TestOwnTokenGoesOnlyWhereItBelongs(t *testing.T) {
	ca := trustedCA(t)
	asking := testbed.NginxTLS(t, ca, echo)
	other := testbed.NginxTLS(t, ca, fmt.Sprintf(`
		location /public { return 200 "got:$http_authorization"; }
		location /basic { add_header WWW-Authenticate Basic always; %[1]s }
		location /forbidden { if ($http_authorization = "") { return 403; } return 200 $http_authorization; }
		location /away { return 302 %[2]sf; }`, echo, asking.URL))
	t.Setenv("BEARER_TOKEN", "hush")
	plain := testbed.Nginx(t, echo)
	own := newClient(t, remote.Options{Named: []string{other.URL, plain.URL}})
	own.gets(other.URL+"public", "got:")
	own.isRefused(other.URL+"basic", remote.Unauthorized, "401")
	own.isRefused(other.URL+"forbidden", remote.Forbidden, "403")
	own.isRefused(other.URL+"away", remote.Unauthorized, remote.TrustVariable)
	own.isRefused(plain.URL+"f", remote.Unauthorized, "401")
	own.gets("davs://"+other.Address+"/forbidden", "Bearer hush")
	newClient(t, remote.Options{}).isRefused("davs://"+other.Address+"/forbidden", remote.Forbidden, remote.TrustVariable)
	t.Setenv(remote.TrustVariable, "127.0.0.1")
	newClient(t, remote.Options{NoAmbient: true}).isRefused(asking.URL+"f", remote.Unauthorized, "401")
}

func TestWhoVouchesForAServer(t *testing.T) {
	s := testbed.NginxTLS(t, trustedCA(t), echo)
	for _, c := range []struct {
		audience, named, trusted string
		sent                     bool
	}{
		{`null`, "", "", false},
		{`"` + "https://wlcg.cern.ch/jwt/v1/any" + `"`, "", "", false},
		{`"ANY"`, "", "", false},
		{`"` + "https://wlcg.cern.ch/jwt/v1/any" + `"`, s.URL + "set/*.dat", "", true},
		{`"ANY"`, "davs://" + s.Address, "", true},
		{`[]`, "https://127.0.0.1:1/", "", false},
		{`["other", "` + s.URL + `"]`, "", "", true},
		{`"https://storage.example.org"`, s.URL, "", false},
		{`"https://storage.example.org"`, "", "127.0.0.1", true},
		{`null`, "", "*.example.org, 127.0.*", true},
		{`null`, "", "*.example.org 127.0.0.1:1", false},
		{`null`, "", s.Address, true},
	} {
		token := jwt(`{"aud": ` + c.audience + `}`)
		t.Setenv("BEARER_TOKEN", token)
		t.Setenv(remote.TrustVariable, c.trusted)
		got, err := newClient(t, remote.Options{Named: []string{c.named}}).get(s.URL + "f")
		if c.sent && got != "Bearer "+token || !c.sent && !strings.Contains(fmt.Sprint(err), "add that name to "+remote.TrustVariable) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestExpiredTokenIsAwaited(t *testing.T) {
	s := testbed.NginxTLS(t, trustedCA(t), `if ($http_authorization != "Bearer renewed") { return 401; } return 200 data;`)
	file, own := secretFile(t, "hush"), newClient(t, remote.Options{Named: []string{s.URL}})
	t.Setenv("BEARER_TOKEN_FILE", file)
	own.isRefused(s.URL+"f", remote.Unauthorized, "was refused")
	testbed.WriteFile(t, file, []byte(jwt(`{"exp": 1000}`)), 0o600)
	own.isRefused(s.URL+"f", remote.Expired, "renew")
	testbed.WriteFile(t, file, []byte("renewed"), 0o600)
	own.gets(s.URL+"f", "data")
	must(t, os.Truncate(file, 0))
	own.isRefused(s.URL+"f", remote.Expired, "renew")
}

func TestSiteCredentialsAreBoundToAnOrigin(t *testing.T) {
	ca := trustedCA(t)
	other := testbed.NginxTLS(t, ca, `return 200 "got:$http_authorization";`)
	ours := testbed.NginxTLS(t, ca, `location /away { return 302 `+other.URL+`f; } location / { `+echo+` }`)
	t.Setenv("NETRC", secretFile(t, "machine 127.0.0.1 login daemon password hush"))
	account := newClient(t, remote.Options{NoAmbient: true, Credentials: []remote.Credential{{Origin: ours.URL, TokenFile: secretFile(t, "site")}}})
	account.gets(ours.URL+"f", "Bearer site")
	account.gets(ours.URL+"away", "got:")
	account.gets(other.URL+"f", "got:")
}

func TestNoLoginFollowsARedirectOutOfTLS(t *testing.T) {
	plain := testbed.Nginx(t, `return 200 "got:$http_authorization";`)
	secure := testbed.NginxTLS(t, trustedCA(t), "return 302 "+plain.URL+"f;")
	t.Setenv("NETRC", secretFile(t, "machine 127.0.0.1 login alice password hush"))
	newClient(t, remote.Options{Named: []string{plain.URL}}).gets(secure.URL+"f", "got:")
}

func TestNoCookieLeavesTLS(t *testing.T) {
	const session = `add_header Set-Cookie "session=hush"; return 200 "got:$http_cookie";`
	secure, own := testbed.NginxTLS(t, trustedCA(t), session), newClient(t, remote.Options{})
	own.gets(secure.URL+"f", "got:")
	own.gets(secure.URL+"f", "got:session=hush")
	own.gets(testbed.Nginx(t, session).URL+"f", "got:")
}

// As at NASA's Earthdata, the password belongs to another host than the data's.
func TestLoginByRedirectAndCookie(t *testing.T) {
	trustedCA(t)
	login := testbed.Nginx(t, nginxLogin(t), `location / { try_files /none @back; } location @back { return 302 http://$arg_from/welcome?to=$arg_to; }`)
	data := testbed.Nginx(t, `
		location /welcome { add_header Set-Cookie "session=1; Path=/"; return 302 $arg_to; }
		location / {
			if ($cookie_session = "") { return 302 `+strings.Replace(login.URL, "127.0.0.1", "localhost", 1)+`in?from=$http_host&to=$uri; }
			return 200 "got:$http_authorization";
		}`)
	own := newClient(t, remote.Options{})
	own.isRefused(data.URL+"f", remote.Unauthorized, "redirected to http://localhost")
	t.Setenv("NETRC", secretFile(t, `machine localhost login alice password "open sesame"`))
	own.isRefused(data.URL+"f", remote.Unauthorized, "in the clear")
	t.Setenv(remote.TrustVariable, strings.Replace(login.URL, "127.0.0.1", "localhost", 1))
	own.gets(data.URL+"f", "got:")
	t.Setenv("NETRC", "")
	own.gets(data.URL+"g", "got:")
}

func TestGuardSeesRedirectsAndResolvedNames(t *testing.T) {
	barred := testbed.Nginx(t, "return 200 private;")
	byName := strings.Replace(barred.URL, "127.0.0.1", "localhost", 1)
	allowed := testbed.Nginx(t, "location /away { return 302 "+byName+"f; } location /circle { return 302 /round; } location /round { return 302 /circle; } location / { return 200 public; }")
	account := newClient(t, remote.Options{Guard: func(_ string, address netip.AddrPort) error {
		if address.String() != allowed.Address {
			return errors.New("barred")
		}
		return nil
	}})
	account.gets(allowed.URL+"f", "public")
	account.isRefused(allowed.URL+"away", remote.Unusable, "barred")
	account.isRefused(byName+"f", remote.Unusable, "barred")
	account.isRefused(allowed.URL+"circle", remote.Unusable, "circle")
}

func TestARevokedCertificateIsRefused(t *testing.T) {
	ca, stranger := trustedCA(t), testbed.NewCA(t)
	s := testbed.NginxTLS(t, ca, "return 200 data;")
	probe, err := tls.Dial("tcp", s.Address, &tls.Config{InsecureSkipVerify: true})
	must(t, err)
	defer probe.Close()
	served := probe.ConnectionState().PeerCertificates[0]
	t.Setenv("X509_CERT_DIR", filepath.Dir(ca.CertFile))

	ca.Revoke(t, ca.Issue(t, "another").Cert)
	newClient(t, remote.Options{}).gets(s.URL+"f", "data")
	stranger.CertFile = ca.CertFile // Its list goes in the same folder.
	stranger.Revoke(t, served)
	newClient(t, remote.Options{}).gets(s.URL+"f", "data")
	ca.Revoke(t, served)
	newClient(t, remote.Options{}).isRefused(s.URL+"f", remote.Unauthorized, "revoked")
}

// Earthdata's servers take a token, but never ask for one.
func TestARedirectToALoginAsksForTheToken(t *testing.T) {
	ca := trustedCA(t)
	login := testbed.NginxTLS(t, ca, `add_header WWW-Authenticate Basic always; return 401;`)
	data := testbed.NginxTLS(t, ca,
		`if ($http_authorization = "") { return 302 `+login.URL+`oauth/authorize?client_id=x; } return 200 $http_authorization;`)
	t.Setenv("BEARER_TOKEN", "hush")
	newClient(t, remote.Options{Named: []string{data.URL}}).gets(data.URL+"granule.hdf", "Bearer hush")
	newClient(t, remote.Options{}).isRefused(data.URL+"granule.hdf", remote.Unauthorized, "401")
}

func TestTokenDiscoveryPassesOverAnEmptyFile(t *testing.T) {
	s, runtime := testbed.NginxTLS(t, trustedCA(t), echo), t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", runtime)
	testbed.WriteFile(t, filepath.Join(runtime, fmt.Sprint("bt_u", os.Getuid())), []byte("next"), 0o600)
	t.Setenv("BEARER_TOKEN_FILE", secretFile(t, "\n"))
	newClient(t, remote.Options{Named: []string{s.URL}}).gets(s.URL+"f", "Bearer next")
}

func TestOnlyARefusedPasswordClosesTheLoginGate(t *testing.T) {
	s, c := testbed.Nginx(t, nginxLogin(t)), newClient(t, remote.Options{})
	for password, wantRefusal := range map[string]bool{"open%20sesame": false, "wrong": true} {
		var outcomes []error
		ctx := remote.WithHooks(t.Context(), &remote.Hooks{Login: func(_ context.Context, _ string, login func() error) error {
			outcomes = append(outcomes, login())
			return outcomes[len(outcomes)-1]
		}})
		location := "http://alice:" + password + "@" + s.Address + "/absent"
		_, err := c.dial(location).Open(ctx, remote.Request{URL: parse(t, location)})
		if err == nil || len(outcomes) != 1 || (outcomes[0] != nil) != wantRefusal {
			t.Errorf("with %s, the request gave %v and the gate saw %v", password, err, outcomes)
		}
	}
}
