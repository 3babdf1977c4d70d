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

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newStreamingCommand) }

// A stream is a dataset, the way to it, and the jobs that consume it.
type stream struct {
	name   string
	ftp    bool
	files  dataset.Spec
	budget model.Bytes
	link   link.Shape // zero for loopback
	// The link is cut for down after every up, if they are set.
	up, down time.Duration

	slots int
	// A job sleeps for fixed, and a microsecond more for every bytesPerMicro of its file.
	fixed         time.Duration
	bytesPerMicro int
	// atOnce is the files that a peer tuned by hand has under way, and split its streams for each.
	atOnce, split int
}

const milli = time.Millisecond

var streams = []stream{
	{name: "medium", ftp: true, files: dataset.Spec{Files: 400, Size: 2e6, Spread: 0.5}, budget: 100e6,
		link: link.Shape{RTT: 50 * milli, Window: 250e3, Rate: 70e6}, slots: 8, bytesPerMicro: 6, atOnce: 32, split: 1},
	{name: "small", files: dataset.Spec{Files: 3000, Size: 50e3, Spread: 0.7}, budget: 20e6,
		link: link.Shape{RTT: 100 * milli, Window: 400e3, Rate: 70e6}, slots: 8, fixed: 40 * milli, atOnce: 96, split: 1},
	{name: "large", files: dataset.Spec{Files: 24, Size: 40e6, Spread: 0.1}, budget: 200e6,
		link: link.Shape{RTT: 50 * milli, Window: 250e3, Rate: 100e6}, slots: 2, bytesPerMicro: 30, atOnce: 4, split: 16},
	{name: "outages", files: dataset.Spec{Files: 130, Size: 3e6, Spread: 0.4}, budget: 150e6, up: 5 * time.Second, down: 3 * time.Second,
		link: link.Shape{RTT: 40 * milli, Window: 320e3, Rate: 100e6}, slots: 4, bytesPerMicro: 6, atOnce: 32, split: 1},
	{name: "far", files: dataset.Spec{Files: 240, Size: 1.5e6, Spread: 0.5}, budget: 100e6,
		link: link.Shape{RTT: 250 * milli, Window: 400e3, Rate: 50e6}, slots: 4, bytesPerMicro: 5, atOnce: 48, split: 1},
	{name: "tight", ftp: true, files: dataset.Spec{Files: 64, Size: 5e6, Spread: 0.2}, budget: 36e6,
		link: link.Shape{RTT: 40 * milli, Window: 100e3, Rate: 100e6}, slots: 2, bytesPerMicro: 10, atOnce: 6, split: 4},
	{name: "tiny", files: dataset.Spec{Files: 5000, Size: 4e3}, budget: 8e6, slots: 2, atOnce: 4, split: 1},
}

// The job takes one of a fixed number of turns, so that a peer may have more files under way than there are slots.
const streamJob = `#!/bin/sh
read -r turn < "$TURNS"
set -- $(cksum < "$1")
echo "$1 $2" >> "$SEEN"
%s
echo > "$TURNS"
`

// A peer is a shell script, and the programs that it needs.
type peer struct{ name, needs, script string }

var (
	onLocalFiles = peer{"local files", "xargs", `cd "$FILES" && xargs -P "$SLOTS" -n 1 "$JOB" < "$NAMES"`}
	withSluice   = peer{"sluice", "sh", `exec "$SLUICE" run "$URL" --budget "$BUDGET" --jobs "$SLOTS" -- "$JOB" {}`}
	streamPeers  = []peer{
		{"parallel with curl", "parallel curl", `parallel --will-cite -j "$SLOTS" 'curl -sSfO "$URL"{} && "$JOB" {} && rm {}' < "$NAMES"`},
		{"rclone copy, then the jobs", "rclone", `rclone copy "$REMOTE" . && xargs -P "$SLOTS" -n 1 "$JOB" < "$NAMES"`},
		{"xargs with wget, tuned", "wget", eachFile(`wget -q "$URL$0"`)},
		{"xargs with aria2, tuned", "aria2c", eachFile(`aria2c -q --file-allocation=none -k 1M -x "$SPLIT" -s "$SPLIT" "$URL$0"`)},
	}
)

func eachFile(fetch string) string {
	return `xargs -P "$AT_ONCE" -n 1 sh -c '` + fetch + ` && "$JOB" "$0" && rm "$0"' < "$NAMES"`
}

// A streamingRun holds the flags of the command.
type streamingRun struct {
	out          io.Writer
	sluice, only string
	seed         uint64
	patience     float64
}

func newStreamingCommand() *cobra.Command {
	r := &streamingRun{}
	var names []string
	for _, s := range streams {
		names = append(names, s.name)
	}
	cmd := &cobra.Command{
		Use:   "streaming [" + strings.Join(names, "|") + "]...",
		Short: "Time jobs on remote files against the same jobs on local files, and against other tools",
		Long: `Time jobs on remote files against the same jobs on local files, and against other tools.
A real vsftpd or nginx serves generated files over an emulated link. Each job reads its
file and then sleeps, so that two cores can stand for eight. Every tool must give every
file to a job once, intact. Tools that are not on the PATH are left out.`,
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) (err error) {
			if r.sluice, err = filepath.Abs(r.sluice); err != nil {
				return err
			}
			r.out = cmd.OutOrStdout()
			for _, s := range streams {
				if len(chosen) == 0 || slices.Contains(chosen, s.name) {
					if err := withTestbed(func(t testing.TB) { r.hold(cmd.Context(), t, s) }); err != nil {
						return fmt.Errorf("%s: %w", s.name, err)
					}
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &r.sluice)
	flags.StringVar(&r.only, "rivals", "", "time only the rivals whose names hold this")
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.Float64Var(&r.patience, "patience", 2.5, "stop a rival at this multiple of Sluice's time")
	return cmd
}

func (r *streamingRun) hold(ctx context.Context, t testing.TB, s stream) {
	s.files.Seed = r.seed
	files, wan := dataset.New(s.files), link.New(s.link)
	defer wan.Close()
	env := append(s.serve(t, files, wan), "SLUICE="+r.sluice)
	fmt.Fprintf(r.out, "%s: %d files, %v, on a budget of %v\n", s.name, s.files.Files, files.Total(), s.budget)

	floor, sums, err := s.time(ctx, t, wan, env, onLocalFiles)
	if err != nil {
		t.Fatal(err)
	}
	var ours time.Duration
	for _, p := range append([]peer{onLocalFiles, withSluice}, streamPeers...) {
		if ours > 0 && !strings.Contains(p.name, r.only) || !installed(strings.Fields(p.needs)...) {
			continue
		}
		took, seen, err := floor, sums, error(nil)
		if p != onLocalFiles {
			limit := 10 * floor.took
			if ours > 0 {
				limit = time.Duration(r.patience * float64(ours))
			}
			limited, cancel := context.WithTimeout(ctx, limit)
			took, seen, err = s.time(limited, t, wan, env, p)
			cancel()
		}
		if err == nil && !slices.Equal(seen, sums) {
			err = errors.New("its jobs did not see every file once, intact")
		}
		result := fmt.Sprintf("%5.1f s  %.2fx local  peak disk %v", took.took.Seconds(), took.took.Seconds()/floor.took.Seconds(), took.disk)
		switch {
		case ctx.Err() != nil, err != nil && p == withSluice:
			t.Fatal(errors.Join(ctx.Err(), err))
		case errors.Is(err, context.DeadlineExceeded):
			result = fmt.Sprintf("stopped at %.1fx Sluice's time", r.patience)
		case err != nil:
			result = err.Error()
		case p == withSluice:
			ours = took.took
		}
		fmt.Fprintf(r.out, "  %-28s %s\n", p.name, result)
	}
}

func installed(programs ...string) bool {
	return !slices.ContainsFunc(programs, func(name string) bool { _, err := exec.LookPath(name); return err != nil })
}

// serve starts the server, and returns the environment that tells the scripts about it.
func (s stream) serve(t testing.TB, files fs.FS, wan *link.Link) []string {
	var dir, url, remote string
	if s.ftp {
		server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
		source := fillFTP(t, server, files, wan)
		dir, url = server.Dir, source.String()
		remote = fmt.Sprintf(":ftp,host=%s,port=%s,user=anonymous,pass=%s:", source.Hostname(), source.Port(), rcloneNoPassword)
	} else {
		server := testbed.Nginx(t)
		if fill(t, server.Dir, files); s.link != (link.Shape{}) {
			server = server.Over(t, wan)
		}
		dir, url, remote = server.Dir, server.URL, fmt.Sprintf(":http,url='%s':", server.URL)
	}
	syscall.Sync() // or the files would be written out during the first trial
	names, _ := fs.Glob(files, "*")
	work := ""
	if s.bytesPerMicro > 0 {
		work = fmt.Sprintf("sleep $((%d + $2 / %d))e-6", s.fixed.Microseconds(), s.bytesPerMicro)
	} else if s.fixed > 0 {
		work = fmt.Sprint("sleep ", s.fixed.Seconds())
	}
	own := t.TempDir()
	return []string{
		"FILES=" + dir, "URL=" + url, "REMOTE=" + remote, fmt.Sprint("BUDGET=", int64(s.budget)),
		fmt.Sprint("SLOTS=", s.slots), fmt.Sprint("AT_ONCE=", s.atOnce), fmt.Sprint("SPLIT=", s.split),
		"NAMES=" + testbed.WriteFile(t, filepath.Join(own, "names"), []byte(strings.Join(names, "\n")+"\n"), 0o644),
		"JOB=" + testbed.WriteFile(t, filepath.Join(own, "job"), fmt.Appendf(nil, streamJob, work), 0o755),
	}
}

// time runs one tool, and returns the sorted checksums of what its jobs saw.
func (s stream) time(ctx context.Context, t testing.TB, wan *link.Link, env []string, p peer) (usage, []string, error) {
	own := t.TempDir()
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
	wan.Reset()
	if s.down > 0 {
		defer cutEvery(wan, s.up, s.down)()
	}
	used, err := measure(ctx, t, append(slices.Clip(env), "TURNS="+turns, "SEEN="+seen), nil, "sh", "-c", p.script)
	text, _ := os.ReadFile(seen)
	return used, slices.Sorted(strings.Lines(string(text))), err
}

func cutEvery(wan *link.Link, up, down time.Duration) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer wan.Restore()
		for {
			for _, step := range []struct {
				after time.Duration
				act   func()
			}{{up, wan.Cut}, {down, wan.Restore}} {
				select {
				case <-quit:
					return
				case <-time.After(step.after):
					step.act()
				}
			}
		}
	}()
	return func() { close(quit); <-done }
}
