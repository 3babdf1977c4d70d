package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func init() { commands = append(commands, newStreamingCommand) }

// A streamingRun holds the flags of the command.
type streamingRun struct {
	out          io.Writer
	sluice, only string
	seed         uint64
	runs         int
	patience     float64
}

func newStreamingCommand() *cobra.Command {
	r := &streamingRun{}
	var names []string
	for _, c := range streamingCases {
		names = append(names, c.name)
	}
	cmd := &cobra.Command{
		Use:   "streaming [" + strings.Join(names, "|") + "]...",
		Short: "Time jobs on remote files against the same jobs on local files, and against other tools",
		Long: `Time jobs on remote files against the same jobs on local files, and against other tools.
A real vsftpd or nginx serves generated files over real TCP between two network namespaces,
which takes root. Each job reads its file and then sleeps, so that two cores can stand for
eight. Every tool must give every file to a job once, intact. Tools that are not on the PATH
are left out.`,
		ValidArgs: names,
		Args:      cobra.OnlyValidArgs,
		RunE:      r.eachChosen(names, func(ctx context.Context, t testing.TB, i int) { r.compare(ctx, t, streamingCases[i]) }),
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &r.sluice)
	flags.StringVar(&r.only, "rivals", "", "time only the rivals whose names hold this")
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.IntVar(&r.runs, "runs", 3, "how often to time each tool")
	flags.Float64Var(&r.patience, "patience", 2.5, "stop a rival at this multiple of Sluice's time")
	return cmd
}

// eachChosen makes a command that runs the cases which its arguments name, or else all of them.
func (r *streamingRun) eachChosen(names []string, run func(context.Context, testing.TB, int)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, chosen []string) (err error) {
		if r.sluice, err = filepath.Abs(r.sluice); err != nil {
			return err
		}
		r.out = cmd.OutOrStdout()
		for i, name := range names {
			if len(chosen) > 0 && !slices.Contains(chosen, name) {
				continue
			}
			if err := withTestbed(func(t testing.TB) { run(cmd.Context(), t, i) }); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}

func (r *streamingRun) compare(ctx context.Context, t testing.TB, c streamingCase) {
	c.files.Seed = r.seed
	files := dataset.New(c.files)
	s := &stage{streamingCase: c, t: t}
	if c.path != (wire.Config{}) {
		s.wire = testbed.Wire(t, c.path)
	}
	s.serve(files)
	s.env = append(s.env, "SLUICE="+r.sluice)
	fmt.Fprintf(r.out, "%s: %d files, %v, on a budget of %v\n", c.name, c.files.Files, files.Total(), c.budget)

	local, sums, err := s.time(ctx, onLocalFiles)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(r.out, "  %-28s %5.1f s\n", onLocalFiles.name, local.took.Seconds())
	ours, err := s.timeRepeatedly(ctx, withSluice, r.runs, 10*local.took, sums)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(r.out, "  %-28s %s", withSluice.name, ours.over(local))
	if s.wire != nil {
		fmt.Fprintf(r.out, "  at most %d sockets", s.wire.Counts().MostOpen)
	}
	fmt.Fprintln(r.out)

	for _, rival := range streamingRivals {
		if !strings.Contains(rival.name, r.only) || !installed(strings.Fields(rival.needs)...) {
			continue
		}
		theirs, err := s.timeRepeatedly(ctx, rival, r.runs, time.Duration(r.patience*float64(ours.median().took)), sums)
		switch {
		case ctx.Err() != nil:
			t.Fatal(ctx.Err())
		case errors.Is(err, context.DeadlineExceeded):
			fmt.Fprintf(r.out, "  %-28s stopped at %.1fx Sluice's time\n", rival.name, r.patience)
		case err != nil:
			fmt.Fprintf(r.out, "  %-28s %v\n", rival.name, err)
		default:
			fmt.Fprintf(r.out, "  %-28s %s\n", rival.name, theirs.over(local))
		}
	}
}

func installed(programs ...string) bool {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			return false
		}
	}
	return true
}

// A stage is a case that has been set up.
type stage struct {
	streamingCase
	t    testing.TB
	wire *wire.Wire // nil for loopback
	// env tells the scripts about the server and the job.
	env []string
}

func (s *stage) serve(files fs.FS) {
	var dir, url, rcloneRemote string
	start := func() error {
		if s.ftp {
			server := testbed.Vsftpd(s.t, testbed.VsftpdOptions{})
			source := parseURL(s.t, strings.TrimSuffix(server.URL, "/")+"/")
			dir, url = server.Dir, source.String()
			rcloneRemote = fmt.Sprintf(":ftp,host=%s,port=%s,user=anonymous,pass=%s:",
				source.Hostname(), source.Port(), rcloneNoPassword)
		} else {
			server := testbed.Nginx(s.t)
			dir, url = server.Dir, server.URL
			rcloneRemote = fmt.Sprintf(":http,url='%s':", url)
		}
		return nil
	}
	if s.wire == nil {
		_ = start() // It fails through s.t.
	} else if err := s.wire.Far.Enter(start); err != nil {
		s.t.Fatal(err)
	}
	fill(s.t, dir, files)
	syscall.Sync() // Otherwise the files would be written out during the first trial.

	work := ""
	if s.bytesPerMicro > 0 {
		work = fmt.Sprintf("sleep $((%d + $2 / %d))e-6", s.fixed.Microseconds(), s.bytesPerMicro)
	} else if s.fixed > 0 {
		work = fmt.Sprint("sleep ", s.fixed.Seconds())
	}
	names, _ := fs.Glob(files, "*") // The pattern is well formed.
	own := s.t.TempDir()
	s.env = []string{
		"FILES=" + dir, "URL=" + url, "REMOTE=" + rcloneRemote, fmt.Sprint("BUDGET=", int64(s.budget)),
		fmt.Sprint("SLOTS=", s.slots), fmt.Sprint("AT_ONCE=", s.atOnce), fmt.Sprint("SPLIT=", s.split),
		"NAMES=" + testbed.WriteFile(s.t, filepath.Join(own, "names"), []byte(strings.Join(names, "\n")+"\n"), 0o644),
		"JOB=" + testbed.WriteFile(s.t, filepath.Join(own, "job"), fmt.Appendf(nil, streamingJob, work), 0o755),
	}
}

// timeRepeatedly runs a tool several times, each within a limit, and checks that its jobs saw the files with those sums.
func (s *stage) timeRepeatedly(ctx context.Context, tool contender, runs int, limit time.Duration, sums []string) (usages, error) {
	var all usages
	for range runs {
		limited, cancel := context.WithTimeout(ctx, limit)
		used, seen, err := s.time(limited, tool)
		cancel()
		if err != nil {
			return nil, err
		}
		if !slices.Equal(seen, sums) {
			return nil, errors.New("its jobs did not see every file once, intact")
		}
		all = append(all, used)
	}
	return all, nil
}

// time runs one tool, and returns the sorted checksums of what its jobs saw.
func (s *stage) time(ctx context.Context, tool contender) (used usage, sums []string, err error) {
	own := s.t.TempDir()
	turns, seen := filepath.Join(own, "turns"), filepath.Join(own, "seen")
	if err := syscall.Mkfifo(turns, 0o600); err != nil {
		return usage{}, nil, err
	}
	pipe, err := os.OpenFile(turns, os.O_RDWR, 0)
	if err != nil {
		return usage{}, nil, err
	}
	defer pipe.Close()
	if _, err := pipe.WriteString(strings.Repeat("\n", s.slots)); err != nil {
		return usage{}, nil, err
	}
	if s.down > 0 {
		defer cutEvery(ctx, s.wire, s.up, s.down)()
	}
	run := func() (err error) {
		used, err = measure(ctx, s.t, append(slices.Clip(s.env), "TURNS="+turns, "SEEN="+seen), nil, "sh", "-c", tool.script)
		return err
	}
	if s.wire == nil {
		err = run()
	} else {
		err = s.wire.Near.Enter(run)
	}
	text, _ := os.ReadFile(seen) // If no job ran, the sums will show it.
	return used, slices.Sorted(strings.Lines(string(text))), err
}

func cutEvery(ctx context.Context, w *wire.Wire, up, down time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for delay.For(ctx, up) {
			w.Cut()
			delay.For(ctx, down)
			w.Restore()
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
