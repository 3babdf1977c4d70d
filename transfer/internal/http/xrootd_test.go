package http

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func TestXRootDWithItsDefaults(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	s := testbed.XRootD(t)
	odd := []string{"%41", "a#b", "a b&c", "é"}
	for _, name := range odd {
		s.Write(t, "run1/"+name, []byte(name))
	}
	s.Write(t, "run1/sub/inner", nil)
	for _, scheme := range []string{"http", "dav"} {
		dir, c := scheme+"://"+s.Address+"/data/run1", newClient(t, remote.Options{})
		conn := c.dial(dir)
		if entry, err := conn.Stat(t.Context(), parse(t, dir)); err != nil || !entry.Dir {
			t.Errorf("%s is %+v, %v", dir, entry, err)
		}
		c.isRefused(dir, remote.Unusable, "index page")
		entries, names, err := c.list(dir + "/")
		if err != nil || len(entries) != len(odd)+1 || !strings.Contains(names, "sub/") {
			t.Errorf("%s lists %q, %v", dir, names, err)
		}
		for _, entry := range slices.DeleteFunc(entries, func(e remote.Entry) bool { return e.Dir }) {
			// The range runs past the end, as the first of a file of unknown size may.
			body, err := conn.Open(t.Context(), remote.Request{URL: inDirectory(parse(t, dir+"/"), entry.Name), Length: 1000})
			must(t, err)
			got, err := io.ReadAll(body)
			if body.Close(); string(got) != entry.Name || err != nil || int(entry.Size) != len(got) {
				t.Errorf("%+v gave %q, %v from %+v", entry, got, err, body)
			}
		}
	}

	dir := parse(t, "dav://"+s.Address+"/data/")
	conn := newClient(t, remote.Options{}).dial(dir.String()).(davConn)
	for _, name := range odd {
		draft, options := inDirectory(dir, "draft"), remote.WriteOptions{Replace: true}
		must(t, conn.Put(t.Context(), draft, io.NewSectionReader(strings.NewReader("data"), 0, 4), options))
		must(t, conn.Rename(t.Context(), draft, inDirectory(dir, name), options))
		if _, err := os.Stat(filepath.Join(s.Dir, name)); err != nil {
			t.Errorf("an upload has gone astray: %v", err)
		}
	}
}

func TestAnXRootDRedirectorServesFilesButNoPartialListing(t *testing.T) {
	testbed.Slow(t)
	if !testbed.Isolate(t) {
		return
	}
	redirector, servers := testbed.XRootDCluster(t)
	servers[0].Write(t, "a", []byte("one"))
	servers[1].Write(t, "b", []byte("two"))
	c := newClient(t, remote.Options{})
	c.gets(redirector+"a", "one")
	c.gets(redirector+"b", "two")
	for _, location := range []string{redirector, strings.Replace(redirector, "http", "dav", 1)} {
		if _, names, err := c.list(location); !remote.Is(err, remote.Unusable) {
			t.Errorf("%s lists %q, %v", location, names, err)
		}
	}
}
