package main

import (
	"bytes"
	"compress/gzip"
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

func TestStreamingFromAServerWithoutRanges(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t, "max_ranges 0;")
	checkStreaming(t, onDisk(server.URL, server))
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
