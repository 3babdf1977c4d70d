package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
)

// A streamingRun holds the flags of the commands streaming and pipes.
type streamingRun struct {
	bench
	only     string
	seed     uint64
	patience float64
}

func newStreamingCommand() *cobra.Command {
	r := &streamingRun{}
	cmd := &cobra.Command{
		Use:   "streaming",
		Short: "Time jobs on remote files against the same jobs on local files, and against other tools",
		Long: `Time jobs on remote files against the same jobs on local files, and against other tools.
A real vsftpd or nginx serves generated files over real TCP between two network namespaces,
which takes root. Each job reads its file and then sleeps, so that two cores can stand for
eight. Every tool must give every file to a job once, intact. Tools that are not on the PATH
are left out.`,
	}
	var cases []benchCase
	for _, c := range streamingCases {
		cases = append(cases, benchCase{c.name, func(ctx context.Context, t testing.TB) { r.compareStaging(ctx, t, c) }})
	}
	r.attach(cmd, 2.5)
	setCases(cmd, cases...)
	return cmd
}

func (r *streamingRun) attach(cmd *cobra.Command, patience float64) {
	r.bench.attach(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.only, "rivals", "", rivalsUsage)
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.Float64Var(&r.patience, "patience", patience, patienceUsage)
}

func (r *streamingRun) compareStaging(ctx context.Context, t testing.TB, c streamingCase) {
	c.files.Seed = r.seed
	r.compare(ctx, newStage(t, c), onLocalFiles, withSluice, streamingRivals)
}

// compare times the jobs on local files, then under Sluice, and then under each rival.
func (r *streamingRun) compare(ctx context.Context, s *stage, local, sluice contender, rivals []contender) {
	s.env = append(s.env, "SLUICE="+r.sluice)
	only, err := regexp.Compile(r.only)
	must(s.t, err)
	results := newTable("%s: %d files, %v, on a budget of %v, over %s",
		s.name, s.files.Files, dataset.New(s.files).Total(), s.budget, describePath(s.path))
	defer results.print(r.out)

	onLocal, err := s.timeRepeatedly(ctx, local, r.runs, time.Hour)
	must(s.t, err)
	floor := medianTime(onLocal)
	record := func(tool contender, runs []usage) {
		for _, u := range runs {
			results.add(tool.name, secondsColumn, u.took.Seconds())
			results.add(tool.name, overLocalColumn, u.took.Seconds()/floor.Seconds())
			results.add(tool.name, diskColumn, megabytes(u.disk))
		}
	}
	record(local, onLocal)

	ours, err := s.timeRepeatedly(ctx, sluice, r.runs, time.Minute+10*floor)
	must(s.t, err)
	record(sluice, ours)
	for _, u := range ours {
		results.add(sluice.name, memoryColumn, megabytes(u.memory))
	}
	if s.wire != nil {
		results.add(sluice.name, column{"Most connections", "%.0f"}, float64(s.wire.Counts().MostOpen))
	}

	limit := time.Duration(r.patience * float64(medianTime(ours)))
	for _, rival := range rivals {
		if !only.MatchString(rival.name) || !installed(strings.Fields(rival.needs)...) {
			continue
		}
		theirs, err := s.timeRepeatedly(ctx, rival, r.runs, limit)
		must(s.t, ctx.Err())
		if err != nil {
			results.note(rival.name, secondsColumn, describeFailure(err, r.patience))
			continue
		}
		record(rival, theirs)
	}
}
