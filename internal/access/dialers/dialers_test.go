package dialers

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/transfer/remote"
)

// The guard is a pure function, so this connects to nothing.
func TestTheGuardPassesOnlyPublicAndListedAddresses(t *testing.T) {
	var allowed access.Network
	if err := allowed.UnmarshalText([]byte("10.20.0.0/16")); err != nil {
		t.Fatal(err)
	}
	g := &guard{allowance: access.Allowance{Networks: []access.Network{allowed}}}
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 2001:db8::1 10.20.3.4 ::ffff:10.20.3.4",
		false: `127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.21.0.1 172.16.0.1 192.168.1.1 169.254.1.1 fe80::1%eth0 fd00::1
			100.64.0.1 224.0.0.1 255.255.255.255 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: fec0::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := g.check("host", netip.AddrPortFrom(netip.MustParseAddr(address), 80)); (err == nil) != want {
				t.Errorf("%s: got %v, want allowed = %v", address, err, want)
			}
		}
	}
}

func TestListedHostsAreKnownByAddressOnlyOnceReachedByName(t *testing.T) {
	g := &guard{allowance: access.Allowance{Hosts: []access.Glob{"*.Example.org"}}}
	to := netip.MustParseAddrPort("203.0.113.7:21")
	for _, step := range []struct {
		host string
		want bool
	}{
		{"203.0.113.7", false},
		{"ftp.example.org.evil.test", false},
		{"FTP.example.org.", true},
		{"203.0.113.7", true},
		{"other.test", false},
	} {
		if err := g.check(step.host, to); (err == nil) != step.want {
			t.Errorf("%s: got %v, want allowed = %v", step.host, err, step.want)
		}
	}
}

func TestLocalPathsStayInsideTheirFolders(t *testing.T) {
	top := t.TempDir()
	open := filepath.Join(top, "open")
	if err := errors.Join(os.Mkdir(open, 0o755), os.WriteFile(open+"/a", nil, 0o644), os.WriteFile(open+"-not", nil, 0o644),
		os.Symlink(open+"-not", open+"/link"), os.Symlink(top, open+"/up")); err != nil {
		t.Fatal(err)
	}
	var rules access.RuleStore
	cache := NewCache(&rules)
	if _, err := cache.For("ann").Dial(t.Context(), &url.URL{Scheme: "file", Path: open}); err == nil {
		t.Error("an author reached the local disk under the default rules")
	}
	rules.Set(access.Rules{Authors: access.Allowance{Paths: []access.Path{access.Path(open)}}})
	for rest, want := range map[string]bool{
		"/a": true, "-not": false, "/link": false, "/../open-not": false, "/up/open-not": false,
	} {
		u := &url.URL{Scheme: "file", Path: open + rest}
		conn, err := cache.For("ann").Dial(t.Context(), u)
		if err != nil {
			t.Fatal(err)
		}
		body, err := conn.Open(t.Context(), remote.Request{URL: u})
		if err == nil {
			_ = body.Close()
		}
		if want && err != nil || !want && !errors.Is(err, access.ErrDenied) {
			t.Errorf("%s: got %v, want allowed = %v", rest, err, want)
		}
		_ = conn.Close()
	}
}

func TestAnAuthorConnectsWithOnlyTheAccountsCredentials(t *testing.T) {
	rules := &access.Rules{Credentials: []access.Credential{
		{Credential: remote.Credential{Origin: "https://private.test"}, Accounts: []access.Glob{"ann"}},
	}}
	for account, want := range map[string]int{"": 1, "ann": 1, "bob": 0} {
		if got := dialOptions(rules, account, rules.CredentialsFor(account)); len(got.Credentials) != want || got.NoAmbient != (account != "") {
			t.Errorf("%q connects with %+v", account, got)
		}
	}
}
