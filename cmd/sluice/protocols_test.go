package main

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

func TestEachProtocolIsASource(t *testing.T) {
	toEachDestination(t, link.Shape{}, func(t *testing.T, u *user, from destination) {
		files := map[string][]byte{"empty.dat": nil, "a b#1%+.dat": seeded(1, 1000), "deep/er/large.dat": seeded(2, splitSize)}
		for name, content := range files {
			from.write(t, "set/"+name, content)
		}
		from.write(t, "set/other.txt", []byte("left out"))
		root := strings.TrimSuffix(from.url, "/")
		u.copying(0, root+"/set/**/*.dat", "--budget", "25MiB").says("3 done")
		for name, content := range files {
			u.holds(path.Base(name), content)
		}
		u.copying(0, root+"/set").says("4 done")
		u.copying(0, root+"/set/other.txt").says("1 done")
		u.copying(2, root+"/absent/")
	})
}

func TestRunWaitsForATokenToBeRenewed(t *testing.T) {
	t.Parallel()
	u, ca := newUser(t), testbed.NewCA(t)
	accepted := testbed.PublicDir(t)
	s := testbed.NginxTLS(t, ca, fmt.Sprintf(`if (!-f "%s/$http_authorization") { return 401; } access_log %s status;`, accepted, u.path("statuses")))
	for i := range 40 {
		s.Write(t, fmt.Sprint("f", i), seeded(byte(i), 100_000))
	}
	issue := func(token string) {
		testbed.WriteFile(t, accepted+"/Bearer "+token, nil, 0o644)
		u.write("token", token)
	}
	issue("hush1")
	u.env = append(u.env, "X509_CERT_DIR="+ca.CertFile, "BEARER_TOKEN=", "BEARER_TOKEN_FILE="+u.path("token"))
	// The task of f0 revokes the token. Were it any task, f0 might not have arrived.
	p := u.start("run", s.URL, "--budget", "1MB", "--shell", "[ {/} != f0 ] || rm -f '"+accepted+"/Bearer hush1'; cp {} {/}")
	testbed.Await(t, "the old token has been refused again and again", func() bool {
		return strings.HasSuffix(u.read("statuses"), strings.Repeat("401\n", 3)) && u.read("f0") != ""
	})
	issue("hush2")
	p.wait(0).says("40 done").hides("hush")
}
