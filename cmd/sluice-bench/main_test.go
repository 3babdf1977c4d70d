package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// TestMain lets the test binary stand in for sluice-bench, whose own subcommand is the tool that reads a pipe.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "paced-sum" {
		main()
		return
	}
	m.Run()
}

// The experiments run here on a few files, to show that they still work. No time is judged.
func TestExperimentsGiveFigures(t *testing.T) {
	testbed.Slow(t)
	testbed.Wire(t, wire.Config{}) // This skips the test where there can be no real TCP.
	program := filepath.Join(t.TempDir(), "sluice")
	if said, err := exec.Command("go", "build", "-o", program, "../sluice").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	wantFigures := func(t *testing.T, printed string, rows ...string) {
		t.Helper()
		for _, row := range rows {
			if !regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(row) + ` \| \d[\d.]* `).MatchString(printed) {
				t.Errorf("%q has no figure in:\n%s", row, printed)
			}
		}
	}

	const protocolFlags = " --files few --rtt 1ms --loss 0 --patience 100000 --rivals ^(curl|sftp$|xrdcp$|globus-url-copy$)"
	for _, tc := range []struct {
		name, arguments string
		rows            []string
	}{
		{"costs", "costs start --runs 2", []string{"sluice"}},
		{"lists", "lists csv --files 20", []string{"csv, 20 files"}},
		{"tape", "tape --files 4 --task 1ms --recall 1ms --rtt 1ms", []string{"sluice"}},
		{"nodes", "nodes --nodes 2 --files 4 --size 1000 --rtt 1ms", []string{"2 nodes"}},
		{"stand-ins", "stand-ins --workers 2 --tasks 10", []string{"2 stand-ins"}},
		{"leases", "leases --tasks 100 --datasets 2", []string{"2 datasets of 50 files, 1 epochs, 200 workers"}},
		{"https", "protocols https" + protocolFlags, []string{"sluice copy", "curl, tuned: 64 at once, given the names"}},
		{"dav", "protocols dav --upload" + protocolFlags, []string{"sluice copy"}},
		{"s3", "protocols s3 --upload" + protocolFlags, []string{"sluice copy"}},
		{"ftps", "protocols ftps" + protocolFlags, []string{"sluice copy", "curl, tuned: 64 at once, given the names"}},
		{"gsiftp", "protocols gsiftp" + protocolFlags, []string{"sluice copy", "globus-url-copy"}},
		{"sftp", "protocols sftp" + protocolFlags, []string{"sluice copy", "sftp"}},
		{"xrootd", "protocols xrootd" + protocolFlags, []string{"sluice copy", "xrdcp"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var printed strings.Builder
			name, rest, _ := strings.Cut(tc.arguments, " ")
			root := newRootCommand()
			root.SetOut(&printed)
			root.SetArgs(append([]string{name, "--sluice", program, "--runs", "1"}, strings.Fields(rest)...))
			if err := root.ExecuteContext(t.Context()); err != nil {
				t.Fatal(err)
			}
			wantFigures(t, printed.String(), tc.rows...)
		})
	}

	t.Run("streaming", func(t *testing.T) {
		var printed strings.Builder
		r := streamingRun{bench: bench{&printed, program, 2}, only: "wget", patience: 100_000}
		files := dataset.Spec{Files: 3, Size: 1000}
		r.compareStaging(t.Context(), t, streamingCase{files: files, budget: 1e6, path: widePath(1, 0, 0), slots: 2, atOnce: 2})
		wantFigures(t, printed.String(), onLocalFiles.name, withSluice.name)
	})

	t.Run("pipes", func(t *testing.T) {
		var printed strings.Builder
		r := streamingRun{bench: bench{&printed, program, 1}, patience: 100_000}
		r.compare(t.Context(), newPipeStage(t, pipeCase{size: 20e6}, 1), pipeFromDisk, pipeFromSluice, []contender{pipeFromCurl})
		wantFigures(t, printed.String(), pipeFromDisk.name, pipeFromSluice.name, pipeFromCurl.name)
	})
}
