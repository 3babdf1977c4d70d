package main

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/internal/testbed"
)

// Some of the servers are slow to start, so each is put through all the checks in turn.
func TestEachProtocol(t *testing.T) {
	toEachDestination(t, link.Shape{}, func(t *testing.T, server destination) {
		// The first check needs an empty server. The next two read back all that is there, so they come before the large files.
		t.Run("overwriting", func(t *testing.T) { checkOverwritingOnlyWhenTold(t, server) })
		t.Run("uploading", func(t *testing.T) { checkUploading(t, server.in("uploaded")) })
		t.Run("a proxy", func(t *testing.T) { checkThroughASOCKSProxy(t, server.in("proxied")) })
		t.Run("listing", func(t *testing.T) { checkListingAndFetching(t, server.in("listed")) })
		t.Run("streaming", func(t *testing.T) { checkStreaming(t, server.in("streamed")) })
		t.Run("unpacking", func(t *testing.T) { checkUnpacking(t, server.in("packed")) })
	})
}

func checkOverwritingOnlyWhenTold(t *testing.T, to destination) {
	u := to.newUser(t)
	for _, name := range []string{"free", "taken", "same"} {
		u.write("in/"+name, "ours")
	}
	to.write(t, "taken", []byte("them"))
	to.write(t, "same", []byte("ours"))
	args := []string{"run", "in", "--upload-to", to.url, "--retries", "1", "--stdout", "{out}/{/}", "--shell", "cat {}"}
	u.plain = true
	for range 2 { // Having tried gives no right to the name.
		u.run(1, args...).says("--overwrite", "1 of 3 tasks failed")
		to.holds(t, map[string]string{"free": "ours", "taken": "them", "same": "ours"})
	}
	u.run(0, append(args, "--overwrite")...)
	to.holds(t, map[string]string{"free": "ours", "taken": "ours", "same": "ours"})
}

func checkUploading(t *testing.T, to destination) {
	u := to.newUser(t)
	want := map[string]string{}
	for i, name := range []string{"plain", "a b#1%+.dat", "-données", "large"} {
		content := string(seeded(byte(i), 1+i*i*200_000))
		u.write("in/"+name, content)
		want[name] = content
		want["deep/er/"+name+".empty"] = ""
	}
	u.run(0, "run", "in", "--upload-to", to.url,
		"--shell", "cp {} {out}/{/} && mkdir -p {out}/deep/er && touch {out}/deep/er/{/}.empty && touch {scratch}/private")
	to.holds(t, want)
	for name := range filesIn(u.path(".sluice")) {
		if !strings.HasPrefix(name, "sluice.") && name != ".gitignore" && name != "CACHEDIR.TAG" {
			t.Errorf("%s is left in the staging directory", name)
		}
	}
}

func checkThroughASOCKSProxy(t *testing.T, to destination) {
	if path.IsAbs(to.url) {
		return // A local folder has no connections.
	}
	proxied := strings.NewReplacer("127.0.0.1", testbed.ProxiedHost)
	url := proxied.Replace(to.url)
	u := newUser(t)
	u.plain = true
	for _, variable := range to.env {
		u.env = append(u.env, proxied.Replace(variable))
	}
	socks := testbed.SOCKS(t, "alice", "hush")
	through := func(password string) {
		for _, name := range []string{"all", "http", "https", "ftp"} {
			u.env = append(u.env, name+"_proxy=socks5://alice:"+password+"@"+socks, "no_proxy=elsewhere.invalid")
		}
	}
	files := generateInto(t, u.path("in"), dataset.Spec{Files: 4, Size: 300_000})
	through("mistaken")
	u.startSums(url).wait(exitWrong).says("check the proxy's login").hides("mistaken")
	through("hush")
	u.run(0, "run", "in", "--upload-to", url, "--", "cp", "{}", "{out}")
	u.startSums(url).wait(0).summed(files)
}

func checkListingAndFetching(t *testing.T, from destination) {
	u := from.newUser(t)
	files := map[string][]byte{"empty.dat": nil, "a b#1%+.dat": seeded(1, 1000), "deep/er/large.dat": seeded(2, splitSize)}
	for name, content := range files {
		from.write(t, name, content)
	}
	from.write(t, "other.txt", []byte("left out"))
	u.copying(0, from.url+"/**/*.dat", "--budget", "25MiB").says("3 done")
	for name, content := range files {
		u.holds(path.Base(name), content)
	}
	u.plain = true
	u.copying(0, from.url).says("4 done")
	u.copying(0, from.url+"/other.txt").says("1 done")
	u.copying(exitWrong, from.url+"/absent/")
}

// checkStreaming streams a file that is larger than the budget.
func checkStreaming(t *testing.T, from destination) {
	if !pipefeed.Supported {
		t.Skip("this system cannot stream")
	}
	u := from.newUser(t)
	large := seeded(1, 6e6)
	small := seeded(2, 100)
	from.write(t, "large", large)
	from.write(t, "small", small)
	u.run(0, "run", from.url, "--stream", "--budget", "4MB", "--stdout", "out/{/}", "--", "cat")
	u.holds("out/large", large)
	u.holds("out/small", small)
	u.wantNothingStaged()
}

func checkUnpacking(t *testing.T, from destination) {
	u := from.newUser(t)
	members := []testbed.Member{{Name: "a", Content: seeded(1, 600e3)}, {Name: "b", Content: seeded(2, 100)}}
	archives := []string{"x.zip", "x.tar", "x.tar.gz"}
	for _, archive := range archives {
		from.write(t, archive, testbed.Pack(t, archive, members...))
	}
	// The second epoch takes the members of the plain tar by their ranges.
	u.run(0, "run", from.url, "--unpack", "--budget", "1MB", "--epochs", "2", "--shell", "mkdir -p $(dirname {path}); cat {} >> {path}")
	for _, archive := range archives {
		for _, m := range members {
			u.holds(archive+"/"+m.Name, bytes.Repeat(m.Content, 2))
		}
	}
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
