package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

// A pipeCase is one large file, the way to it, and how fast its tool reads.
type pipeCase struct {
	name string
	ftp  bool
	size model.Bytes
	path wire.Config // zero for loopback
	rate model.Rate  // zero for as fast as it can
}

var pipeCases = []pipeCase{
	{name: "lossy", size: 600e6, path: widePath(50, 60e6, 0.0005), rate: 25e6},
	{name: "lossy-ftp", ftp: true, size: 600e6, path: widePath(50, 60e6, 0.0005), rate: 25e6},
	{name: "far", size: 400e6, path: widePath(120, 40e6, 0.0002), rate: 12e6},
	{name: "loopback", size: 2e9},
}

// budgetShare is the part of the file's size that Sluice gets as its budget.
const budgetShare = 20

var (
	pipeFromDisk   = contender{"local file", "sh", `"$JOB" "$FILES/$NAME"`}
	pipeFromSluice = contender{"sluice --stream", "sh", `exec "$SLUICE" run "$URL$NAME" --stream --budget "$BUDGET" -- "$JOB" {}`}
	pipeFromCurl   = contender{"curl in a pipe", "curl", `curl -sSf "$URL$NAME" | "$JOB" /dev/stdin`}
)

func newPipesCommand() *cobra.Command {
	r := &streamingRun{}
	cmd := &cobra.Command{
		Use:   "pipes",
		Short: "Time --stream against the same tool on a local file, and against curl in a pipe",
		Long: `Time --stream against the same tool on a local file, and against curl in a pipe.
A real nginx or vsftpd serves one generated file, over real TCP between two network namespaces, which
takes root. The budget is a twentieth of the file. The tool sums what it reads, and then waits as
long as the case's rate calls for. It never makes up for time that it has spent waiting for its input.`,
	}
	var cases []benchCase
	for _, c := range pipeCases {
		cases = append(cases, benchCase{c.name, func(ctx context.Context, t testing.TB) {
			r.compare(ctx, newPipeStage(t, c, r.seed), pipeFromDisk, pipeFromSluice, []contender{pipeFromCurl})
		}})
	}
	r.attach(cmd, 3.5)
	setCases(cmd, cases...)
	return cmd
}

// newPipeStage serves a case's file, and gives the scripts their own job in place of the usual one.
func newPipeStage(t testing.TB, c pipeCase, seed uint64) *stage {
	file := dataset.Spec{Files: 1, Size: c.size, Seed: seed}
	s := newStage(t, streamingCase{name: c.name, ftp: c.ftp, files: file, budget: c.size / budgetShare, path: c.path})
	self, err := os.Executable()
	must(t, err)
	names, _ := fs.Glob(dataset.New(file), "*") // The pattern is well formed.
	job := fmt.Appendf(nil, "#!/bin/sh\nexec \"$BENCH\" paced-sum --rate %.0f \"$1\" >> \"$SEEN\"\n", float64(c.rate))
	s.env = append(s.env, "BENCH="+self, "NAME="+names[0], "JOB="+testbed.WriteFile(t, filepath.Join(t.TempDir(), "job"), job, 0o755))
	return s
}
