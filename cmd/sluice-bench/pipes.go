package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newPipesCommand, newPacedSumCommand) }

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
	pipeFromCurl   = contender{"curl | tool", "curl", `curl -sSf "$URL$NAME" | "$JOB" /dev/stdin`}
)

func newPipesCommand() *cobra.Command {
	r := &streamingRun{}
	var names []string
	for _, c := range pipeCases {
		names = append(names, c.name)
	}
	cmd := &cobra.Command{
		Use:   "pipes [" + strings.Join(names, "|") + "]...",
		Short: "Time --stream against the same tool on a local file, and against curl in a pipe",
		Long: `Time --stream against the same tool on a local file, and against curl in a pipe.
A real nginx or vsftpd serves one generated file, over real TCP between two network namespaces, which
takes root. The budget is a twentieth of the file. The tool sums what it reads, and then waits as
long as the case's rate calls for. It never makes up for time that it has spent waiting for its input.`,
		ValidArgs: names,
		Args:      cobra.OnlyValidArgs,
		RunE:      r.eachChosen(names, func(ctx context.Context, t testing.TB, i int) { r.comparePipes(ctx, t, pipeCases[i]) }),
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &r.sluice)
	flags.Uint64Var(&r.seed, "seed", 1, "of the file")
	flags.IntVar(&r.runs, "runs", 3, "how often to time Sluice")
	flags.Float64Var(&r.patience, "patience", 3.5, "stop curl at this multiple of Sluice's time; 0 leaves it out")
	return cmd
}

func (r *streamingRun) comparePipes(ctx context.Context, t testing.TB, c pipeCase) {
	s := newPipeStage(t, c, r.seed)
	s.env = append(s.env, "SLUICE="+r.sluice)
	fmt.Fprintf(r.out, "%s: %v on a budget of %v\n", c.name, c.size, s.budget)
	local, sums, err := s.time(ctx, pipeFromDisk)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(r.out, "  %-16s %5.1f s\n", pipeFromDisk.name, local.took.Seconds())
	report := func(tool contender, runs usages) {
		middle := runs.median()
		rate := model.Rate(float64(c.size) / middle.took.Seconds())
		fmt.Fprintf(r.out, "  %-16s %s  %v  memory %v\n", tool.name, runs.over(local), rate, middle.memory)
	}

	ours, err := s.timeRepeatedly(ctx, pipeFromSluice, r.runs, time.Minute+10*local.took, sums)
	if err != nil {
		t.Fatal(err)
	}
	report(pipeFromSluice, ours)
	if s.wire != nil {
		fmt.Fprintf(r.out, "  %-16s at most %d sockets\n", "", s.wire.Counts().MostOpen)
	}
	if r.patience == 0 || !installed(pipeFromCurl.needs) {
		return
	}
	theirs, err := s.timeRepeatedly(ctx, pipeFromCurl, 1, time.Duration(r.patience*float64(ours.median().took)), sums)
	switch {
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		fmt.Fprintf(r.out, "  %-16s stopped at %.1fx Sluice's time\n", pipeFromCurl.name, r.patience)
	case err != nil:
		t.Fatal(err)
	default:
		report(pipeFromCurl, theirs)
	}
}

// newPipeStage serves a case's file, and gives the scripts their own job in place of the usual one.
func newPipeStage(t testing.TB, c pipeCase, seed uint64) *stage {
	s := &stage{streamingCase: streamingCase{ftp: c.ftp, budget: c.size / budgetShare}, t: t}
	if c.path != (wire.Config{}) {
		s.wire = testbed.Wire(t, c.path)
	}
	files := dataset.New(dataset.Spec{Files: 1, Size: c.size, Seed: seed})
	s.serve(files)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	names, _ := fs.Glob(files, "*") // The pattern is well formed.
	job := fmt.Appendf(nil, "#!/bin/sh\nexec \"$BENCH\" paced-sum --rate %.0f \"$1\" >> \"$SEEN\"\n", float64(c.rate))
	s.env = append(s.env, "BENCH="+self, "NAME="+names[0], "JOB="+testbed.WriteFile(t, filepath.Join(t.TempDir(), "job"), job, 0o755))
	return s
}
