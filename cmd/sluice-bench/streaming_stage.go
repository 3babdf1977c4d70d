package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// A stage is a case that has been set up.
type stage struct {
	streamingCase
	t    testing.TB
	wire *wire.Wire // nil for loopback
	// env tells the scripts about the server and the job.
	env []string
	// sums are the sorted checksums that the first run's jobs saw, which every later run must see too.
	sums []string
}

func newStage(t testing.TB, c streamingCase) *stage {
	s := &stage{streamingCase: c, t: t}
	if c.path != (wire.Config{}) {
		s.wire = testbed.Wire(t, c.path)
	}
	s.serve(dataset.New(c.files))
	return s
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

// timeRepeatedly runs a tool several times. It gives up at the first run that fails or passes the limit.
func (s *stage) timeRepeatedly(ctx context.Context, tool contender, runs int, limit time.Duration) ([]usage, error) {
	var all []usage
	for range runs {
		limited, cancel := context.WithTimeout(ctx, limit)
		used, seen, err := s.time(limited, tool)
		cancel()
		if err != nil {
			return nil, err
		}
		if s.sums == nil {
			s.sums = seen
		}
		if len(seen) != s.files.Files || !slices.Equal(seen, s.sums) {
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
