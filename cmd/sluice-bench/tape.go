package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/tape"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// A tapeRun holds the flags of the command.
type tapeRun struct {
	bench
	files, size, slots int
	task, recall       time.Duration
	spread             float64
	path               wire.Config
}

func newTapeCommand() *cobra.Command {
	r := &tapeRun{path: widePath(50, 40e6, 0.0001)}
	cmd := &cobra.Command{
		Use:   "tape",
		Short: "Measure how busy the slots are while every file must be recalled from tape",
		Long: `Measure how busy the slots are, from when the first file comes online to the end of the run.
The server is a stand-in that speaks the WLCG Tape REST API, over real TCP, which takes root.
Each task sleeps, and only that counts as busy: the time to start its process counts as idle.`,
	}
	r.attach(cmd)
	setRun(cmd, r.run)
	flags := cmd.Flags()
	flags.IntVar(&r.files, "files", 3200, "how many files there are")
	flags.IntVar(&r.size, "size", 64_000, "the bytes in each")
	flags.IntVar(&r.slots, "jobs", 8, "how many tasks run at once")
	flags.DurationVar(&r.task, "task", 100*time.Millisecond, "how long a task takes")
	flags.DurationVar(&r.recall, "recall", 10*time.Second, "how long a recall takes, on average")
	flags.Float64Var(&r.spread, "spread", 0.5, "how far recalls range either side of that, as a share of it")
	flags.DurationVar(&r.path.RTT, "rtt", r.path.RTT, "the path's round trip")
	return cmd
}

func (r *tapeRun) run(ctx context.Context, t testing.TB) {
	results := newTable("%d tasks of %v in %d slots, with recalls of %v, over %s",
		r.files, r.task, r.slots, r.recall, describePath(r.path))
	w := testbed.Wire(t, r.path)
	for range r.runs {
		r.runOnce(ctx, t, w, results)
	}
	results.print(r.out)
}

func (r *tapeRun) runOnce(ctx context.Context, t testing.TB, w *wire.Wire, results *table) {
	random := rand.New(rand.NewPCG(1, 1))
	library := &tape.Library{Dir: t.TempDir(), Delay: func(string) time.Duration {
		return time.Duration(float64(r.recall) * (1 + r.spread*(2*random.Float64()-1)))
	}}
	for i := range r.files {
		if err := library.Add(fmt.Sprintf("%06d.dat", i), make([]byte, r.size), true); err != nil {
			t.Fatal(err)
		}
	}
	server := testbed.At(t, w.Far, func() *httptest.Server { return httptest.NewServer(library.WLCG("", tape.StaySilent)) })
	defer server.Close()

	// The file's name is given to the shell as $0, so that it is not added to sleep's arguments.
	command := []string{
		r.sluice, "run", fmt.Sprintf("dav://%s/", server.Listener.Addr()), "--budget", "20MB", "--jobs", fmt.Sprint(r.slots),
		"--", "sh", "-c", fmt.Sprint("exec sleep ", r.task.Seconds()), "{}",
	}
	u := testbed.At(t, w.Near, func() usage {
		u, err := measure(ctx, t, nil, nil, command...)
		must(t, err)
		return u
	})
	counts := library.Counts()
	work := r.task * time.Duration(r.files) / time.Duration(r.slots)
	const row = "sluice"
	results.add(row, secondsColumn, u.took.Seconds())
	results.add(row, column{"Slots busy, %", "%.1f"}, 100*work.Seconds()/time.Since(counts.FirstOnline).Seconds())
	results.add(row, column{"Recalls", "%.0f"}, float64(counts.Recalls))
	results.add(row, column{"Requests", "%.0f"}, float64(counts.Requests))
	results.add(row, column{"Polls", "%.0f"}, float64(counts.Polls))
	results.add(row, column{"Most files held online", "%.0f"}, float64(counts.PeakHeld))
	results.add(row, column{"Held at the end", "%.0f"}, float64(counts.Held))
	results.add(row, diskColumn, megabytes(u.disk))
}
