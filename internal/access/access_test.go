package access

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/web/api"
)

// The guard is a pure function, so this connects to nothing.
func TestTheGuardPassesOnlyPublicAndListedAddresses(t *testing.T) {
	g := &guard{Allowance: Allowance{Networks: networks("10.20.0.0/16")}}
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
	g := &guard{Allowance: Allowance{Hosts: []Glob{"*.Example.org"}}}
	to := netip.MustParseAddrPort("203.0.113.7:21")
	for _, step := range []struct {
		host string
		want bool
	}{{"203.0.113.7", false}, {"ftp.example.org.evil.test", false}, {"FTP.example.org.", true}, {"203.0.113.7", true}, {"other.test", false}} {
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
	var w Warden
	if _, err := w.Dialer("ann").Dial(t.Context(), &url.URL{Scheme: "file", Path: open}); err == nil {
		t.Error("an author reached the local disk under the default rules")
	}
	w.Enforce(Rules{Authors: Allowance{Paths: []Path{Path(open)}}})
	for rest, want := range map[string]bool{"/a": true, "-not": false, "/link": false, "/../open-not": false, "/up/open-not": false} {
		u := &url.URL{Scheme: "file", Path: open + rest}
		conn, err := w.Dialer("ann").Dial(t.Context(), u)
		if err != nil {
			t.Fatal(err)
		}
		body, err := conn.Open(t.Context(), remote.Request{URL: u})
		if err == nil {
			_ = body.Close()
		}
		if want && err != nil || !want && !errors.Is(err, api.ErrDenied) {
			t.Errorf("%s: got %v, want allowed = %v", rest, err, want)
		}
		_ = conn.Close()
	}
}

func TestFilesAreBoundToTheCredentialsThatFetchThem(t *testing.T) {
	rules := Rules{
		Authors:     Allowance{Datasets: []Glob{"shared-*"}},
		Credentials: []Credential{{remote.Credential{Origin: "https://private.test"}, []Glob{"ann"}}},
	}
	for _, c := range []struct {
		account, owner, name, source, list string
		want                               bool
	}{
		{"bob", "", "shared-a", "https://open.test/", "", true},
		{"bob", "", "other", "https://open.test/", "", false},
		{"bob", "", "shared-a", "https://PRIVATE.test:443/x", "", false},
		{"bob", "ann", "shared-a", "https://open.test/", "https://open.test/list", false},
		{"bob", "eve", "shared-a", "https://private.test/", "", true},
		{"ann", "", "shared-a", "https://private.test/", "", true},
	} {
		spec := model.DatasetSpec{Name: c.name, Sources: []string{c.source}, Listing: model.Listing{Lists: strings.Fields(c.list)}}
		if err := rules.CheckUse(c.account, model.Dataset{Owner: c.owner, DatasetSpec: spec}); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if got := rules.options("bob"); len(got.Credentials) > 0 || !got.NoAmbient {
		t.Errorf("bob connects with %+v", got)
	}
}

func TestAuthorsRunTemplatesWhole(t *testing.T) {
	rules := Rules{Outputs: "/out", Templates: map[string]Template{"count": {
		Command: []string{"grep", "-c", "{word}", "{}"}, Stdout: "{/}.txt", Timeout: 60e9, Parameters: map[string]Parameter{"word": {}},
	}}}
	request := func(change func(*api.JobRequest)) api.JobRequest {
		r := api.JobRequest{Template: "count", JobSpec: model.JobSpec{Name: "j", Timeout: 3600e9, Parameters: map[string]string{"word": "star"}}}
		change(&r)
		return r
	}
	got, err := rules.Job("ann", request(func(*api.JobRequest) {}))
	want := model.JobSpec{Name: "j", Command: rules.Templates["count"].Command, Stdout: "{/}.txt", WorkDir: "/out/ann/j",
		Timeout: 60e9, Parameters: map[string]string{"word": "star"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for wantText, change := range map[string]func(*api.JobRequest){
		"leave out `command`":     func(r *api.JobRequest) { r.Command = []string{"id"} },
		"leave out `stdout`":      func(r *api.JobRequest) { r.Stdout = "x" },
		"leave out `workdir`":     func(r *api.JobRequest) { r.WorkDir = "/" },
		"leave out `submit_args`": func(r *api.JobRequest) { r.SubmitArgs = []string{"x"} },
		`"-f" does not`:           func(r *api.JobRequest) { r.Parameters["word"] = "-f" },
		`"a/b" does not`:          func(r *api.JobRequest) { r.Parameters["word"] = "a/b" },
		`"a\n" does not`:          func(r *api.JobRequest) { r.Parameters["word"] = "a\n" },
		`no parameter "x"`:        func(r *api.JobRequest) { r.Parameters["x"] = "y" },
		"needs a value":           func(r *api.JobRequest) { r.Parameters = nil },
		"cannot name":             func(r *api.JobRequest) { r.Name = "../bob" },
		"weigh at most 1":         func(r *api.JobRequest) { r.Weight = 2 },
		"may set `shell`":         func(r *api.JobRequest) { r.Template, r.Shell = "", "id" },
		"may set `upload_to`":     func(r *api.JobRequest) { r.Template, r.Lease, r.UploadTo = "", true, "/x" },
		"is a local path":         func(r *api.JobRequest) { r.Template, r.Lease, r.With = "", true, map[string]string{"x": "/x"} },
	} {
		if _, err := rules.Job("ann", request(change)); err == nil || !strings.Contains(err.Error(), wantText) {
			t.Errorf("got %v, want %s", err, wantText)
		}
	}
}
