package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/internal/testbed"
)

func needStreaming(t *testing.T) {
	t.Helper()
	if !pipefeed.Supported {
		t.Skip("this system cannot stream")
	}
	t.Parallel()
}

func TestTheStreamingPage(t *testing.T) {
	needStreaming(t)
	testExamples(t, "docs/streaming.md", exampleTests{"Streaming": func(t *testing.T, u *user, examples []example) {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, _ = zipper.Write(bytes.Repeat([]byte("ACGT\n"), 1234))
		_ = zipper.Close() // A buffer takes every write.
		web := testbed.Nginx(t)
		web.Write(t, "reads.fastq.gz", packed.Bytes())
		u.follow(examples[0].at(web.URL)).wait(0).shows("1234\n")
	}})
}

func TestStreamingOverEachProtocol(t *testing.T) {
	needStreaming(t)
	type writer func(testing.TB, string, []byte)
	for name, start := range map[string]func(*testing.T) (url string, env []string, write writer){
		"local": func(t *testing.T) (string, []string, writer) {
			s := testbed.Server{Dir: t.TempDir()}
			return s.Dir, nil, s.Write
		},
		"http without ranges": func(t *testing.T) (string, []string, writer) {
			s := testbed.Nginx(t, "max_ranges 0;")
			return s.URL, nil, s.Write
		},
		"ftp": func(t *testing.T) (string, []string, writer) {
			s := testbed.Vsftpd(t, testbed.VsftpdOptions{})
			return s.URL, nil, s.Write
		},
		"sftp": func(t *testing.T) (string, []string, writer) {
			s := testbed.SSHD(t)
			return s.URL, []string{"HOME=" + s.Home, "SSH_AUTH_SOCK="}, s.Write
		},
		"s3": func(t *testing.T) (string, []string, writer) {
			s := testbed.MinIO(t)
			return s.URL, testbed.S3Env(s.Address), s.Write
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, env, write := start(t)
			u := newUser(t)
			u.env = append(u.env, env...)
			large, small := seeded(1, 12e6), seeded(2, 100)
			write(t, "large", large)
			write(t, "small", small)
			u.run(0, "run", url, "--stream", "--budget", "4MB", "--stdout", "out/{/}", "--", "cat")
			u.holds("out/large", large)
			u.holds("out/small", small)
			u.wantNothingStaged()
		})
	}
}

func TestAStreamOutlastsItsServersRestart(t *testing.T) {
	needStreaming(t)
	server, content, u := testbed.Vsftpd(t, testbed.VsftpdOptions{}), seeded(1, 12e6), newUser(t)
	server.Write(t, "a", content)
	p := u.start("run", server.URL, "--stream", "--budget", "4MB", "--stdout", "copy", "--shell",
		`{ head -c 1000000; touch started; until test -e down; do sleep 0.01; done; cat; } < {}`)
	u.awaitFile("started")
	server.Stop()
	u.write("down", "")
	testbed.Await(t, "the server is missed", func() bool { return strings.Contains(p.stderr.String(), "Waiting on "+server.Address) })
	server.Start()
	p.wait(0)
	u.holds("copy", content)
}

func TestStreamingOverGridFTP(t *testing.T) {
	needStreaming(t)
	server, content := testbed.GridFTP(t), seeded(1, 12e6)
	server.Write(t, "a", content)
	u, _ := gridUser(t, server)
	u.run(0, "run", server.URL, "--stream", "--budget", "4MB", "--stdout", "copy", "--", "cat")
	u.holds("copy", content)
}

func TestStreamingOverXRootD(t *testing.T) {
	needStreaming(t)
	if !testbed.Isolate(t) {
		return
	}
	server, content, u := testbed.XRootD(t, "xrootd.chksum adler32"), seeded(1, 12e6), newUser(t)
	server.Write(t, "a", content)
	u.run(0, "run", "root://"+server.Address+"//data/a", "--stream", "--budget", "4MB", "--stdout", "copy", "--", "cat")
	u.holds("copy", content)
}

func TestAnAuthorsConfinedTaskReadsItsPipe(t *testing.T) {
	needStreaming(t)
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	web, content := testbed.Nginx(t), seeded(1, 3e6)
	web.Write(t, "a", content)
	ann := serveSite(t, withCommands).author("ann")
	ann.run(0, "submit", "--name", "j", web.URL, "--stream", "--wait", "--stdout", "copy",
		"--shell", "test -p {} && head -c 1 {} > {scratch}/first && cat {}")
	ann.run(0, "get", "j")
	ann.holds("j/copy", content)
}

func TestStreamingIsKilledAndCarriesOn(t *testing.T) {
	testbed.Slow(t)
	needStreaming(t)
	const files = 16
	server, u, random := testbed.Nginx(t), newUser(t), rand.New(rand.NewPCG(1, 1))
	for i := range files {
		server.Write(t, fmt.Sprint(i), seeded(byte(i), 5e6))
	}
	// A task announces itself in the middle of its file, so that the kills fall there.
	args := []string{"run", server.URL, "--stream", "--budget", "3MB", "--jobs", "2", "--stdout", "out/{/}",
		"--shell", `{ head -c 1000000; echo {#} >> started; cat; } < {}`}
	u.watchBudget(3e6)
	for range 4 {
		done := map[string]bool{}
		for _, number := range u.inJournal(`SELECT number FROM tasks WHERE state = 'done'`) {
			done[number] = true
		}
		u.write("started", "")
		p, starts := u.start(args...), min(1+random.IntN(4), files-len(done))
		testbed.Await(t, "some tasks have started", func() bool { return strings.Count(u.read("started"), "\n") >= starts })
		p.kill()
		for number := range strings.FieldsSeq(u.read("started")) {
			if done[number] {
				t.Fatalf("task %s ran again after its success was committed", number)
			}
		}
	}
	u.run(0, args...)
	for i := range files {
		u.holds(fmt.Sprint("out/", i), seeded(byte(i), 5e6))
	}
	u.wantNothingStaged()
	if kept, _ := os.ReadDir(u.path(".sluice/kept")); len(kept) > 0 {
		t.Errorf("%v were taken for outputs", kept)
	}
}
