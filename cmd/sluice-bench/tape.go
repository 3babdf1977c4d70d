package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/tape"
)

func init() { commands = append(commands, newTapeCommand) }

// A tapeRun holds the flags of the command.
type tapeRun struct {
	sluice             string
	files, size, slots int
	task, recall       time.Duration
	spread             float64
	shape              link.Shape
}

func newTapeCommand() *cobra.Command {
	r := &tapeRun{shape: link.Shape{Rate: 80e6, Window: 250_000}}
	cmd := &cobra.Command{
		Use:   "tape",
		Short: "Measure how busy the slots are while every file must be recalled from tape",
		Long: `Measure how busy the slots are, from when the first file comes online to the end of the run.
The server is a stand-in that speaks the WLCG Tape REST API, behind an emulated link. Each task
sleeps, and only that counts as busy: the time to start its process counts as idle.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withTestbed(func(t testing.TB) { r.run(cmd.Context(), t, cmd.OutOrStdout()) })
		},
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &r.sluice)
	flags.IntVar(&r.files, "files", 3200, "how many files there are")
	flags.IntVar(&r.size, "size", 64_000, "the bytes in each")
	flags.IntVar(&r.slots, "jobs", 8, "how many tasks run at once")
	flags.DurationVar(&r.task, "task", 100*time.Millisecond, "how long a task takes")
	flags.DurationVar(&r.recall, "recall", 10*time.Second, "how long a recall takes, on average")
	flags.Float64Var(&r.spread, "spread", 0.5, "how far recalls range either side of that, as a share of it")
	flags.DurationVar(&r.shape.RTT, "rtt", 50*time.Millisecond, "the link's round trip")
	return cmd
}

func (r *tapeRun) run(ctx context.Context, t testing.TB, out io.Writer) {
	random := rand.New(rand.NewPCG(1, 1))
	library := &tape.Library{Dir: t.TempDir(), Delay: func(string) time.Duration {
		return time.Duration(float64(r.recall) * (1 + r.spread*(2*random.Float64()-1)))
	}}
	for i := range r.files {
		if err := library.Add(fmt.Sprintf("%06d.dat", i), make([]byte, r.size), true); err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(library.WLCG("", tape.StaySilent))
	defer server.Close()
	l := link.New(r.shape)
	defer l.Close()
	address := testbed.Server{Address: server.Listener.Addr().String()}.Over(t, l).Address

	program, err := filepath.Abs(r.sluice)
	if err != nil {
		t.Fatal(err)
	}
	// The file's name is given to the shell as $0, so that it is not added to sleep's arguments.
	u, err := measure(ctx, t, nil, nil, program, "run", "dav://"+address+"/", "--budget", "20MB", "--jobs", fmt.Sprint(r.slots),
		"--", "sh", "-c", fmt.Sprint("exec sleep ", r.task.Seconds()), "{}")
	if err != nil {
		t.Fatal(err)
	}
	counts := library.Counts()
	work := r.task * time.Duration(r.files) / time.Duration(r.slots)
	fmt.Fprintf(out, "%d tasks of %v in %d slots, recalls of %v: %.1f s, and the slots were %.1f%% busy\n",
		r.files, r.task, r.slots, r.recall, u.took.Seconds(), 100*work.Seconds()/time.Since(counts.FirstOnline).Seconds())
	fmt.Fprintf(out, "%d recalls in %d requests, and %d polls; at most %d files held, and %d at the end; peak disk %v\n",
		counts.Recalls, counts.Requests, counts.Polls, counts.PeakHeld, counts.Held, u.disk)
}
