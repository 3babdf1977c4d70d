package xrootd

import (
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const withChecksums = "xrootd.chksum adler32 md5"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, location string) *url.URL {
	t.Helper()
	u, err := url.Parse(location)
	must(t, err)
	return u
}

// door reaches, by XRootD's own protocol, what a URL of its HTTP door names.
func door(scheme, httpURL string, credential remote.Credential) conformance.Door {
	root := strings.Replace(httpURL, "http", scheme, 1)
	credential.Origin = root
	access := remote.NewAccess(remote.Options{NoAmbient: true, Credentials: []remote.Credential{credential}})
	return conformance.Door{Dialer: New(access), Root: root}
}

func dial(t *testing.T, d conformance.Door) remote.Conn {
	t.Helper()
	conn, err := d.Dialer.Dial(t.Context(), parse(t, d.Root))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func read(t *testing.T, conn remote.Conn, location string) (string, error) {
	t.Helper()
	body, err := conn.Open(t.Context(), remote.Request{URL: parse(t, location)})
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

func TestConformance(t *testing.T) {
	t.Parallel()
	if !testbed.Isolate(t) {
		return
	}
	s := testbed.XRootD(t, withChecksums)
	conformance.Run(t, conformance.Subject{
		Door: door("root", s.URL, remote.Credential{}), Dir: s.Dir, Writable: true, Unnameable: []string{"what?"},
		Over: func(t *testing.T, l *link.Link) conformance.Door {
			return door("root", s.Over(t, l).URL, remote.Credential{})
		},
	})
}

func TestConformanceThroughARedirector(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	if !testbed.Isolate(t) {
		return
	}
	redirector, servers := testbed.XRootDCluster(t, withChecksums)
	d := door("root", redirector, remote.Credential{})
	conformance.Run(t, conformance.Subject{Door: d, Dir: servers[0].Dir, Writable: true, Unnameable: []string{"what?"}})

	t.Run("listings are merged", func(t *testing.T) {
		servers[0].Write(t, "spread/first", []byte("1"))
		servers[1].Write(t, "spread/second", []byte("2"))
		servers[1].Write(t, "spread/only here/inner", nil)
		for _, s := range servers {
			s.Write(t, "spread/both", nil)
		}
		conn := dial(t, d)
		for dir, want := range map[string][]string{"spread/": {"both", "first", "only here", "second"}, "spread/only%20here/": {"inner"}} {
			var names []string
			must(t, conn.List(t.Context(), parse(t, d.Root+dir), func(e remote.Entry) error {
				names = append(names, e.Name)
				return nil
			}))
			slices.Sort(names)
			if !slices.Equal(names, want) {
				t.Errorf("%s lists %q, want %q", dir, names, want)
			}
		}
		for name, want := range map[string]string{"first": "1", "second": "2"} {
			if got, err := read(t, conn, d.Root+"spread/"+name); got != want || err != nil {
				t.Errorf("%s gives %q, %v", name, got, err)
			}
		}
	})
}

func TestAServersDefaults(t *testing.T) {
	t.Parallel()
	if !testbed.Isolate(t) {
		return
	}
	s := testbed.XRootD(t)
	s.Write(t, "file", []byte("content"))
	conn := dial(t, door("root", s.URL, remote.Credential{}))
	if algorithm := conn.(remote.Checksummer).Algorithm(); algorithm != "" {
		t.Errorf("a server with no checksums is taken to have %s", algorithm)
	}
	// XRootD's own tools put two slashes before an absolute path.
	if got, err := read(t, conn, "root://"+s.Address+"//data/file"); got != "content" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	d := door("roots", s.URL, remote.Credential{})
	if _, err := d.Dialer.Dial(t.Context(), parse(t, d.Root)); !remote.Is(err, remote.Unusable) {
		t.Errorf("roots:// to a server with no TLS gives %v", err)
	}
	summed := dial(t, door("root", testbed.XRootD(t, withChecksums).URL, remote.Credential{}))
	if algorithm := summed.(remote.Checksummer).Algorithm(); algorithm != model.Adler32 {
		t.Errorf("a server's default checksum is taken to be %q", algorithm)
	}
}

func TestAnotherProtocolsPortIsRefused(t *testing.T) {
	t.Parallel()
	d := door("root", testbed.Nginx(t).URL, remote.Credential{})
	if _, err := d.Dialer.Dial(t.Context(), parse(t, d.Root)); !remote.Is(err, remote.Unusable) {
		t.Errorf("got %v", err)
	}
}
