package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

func newListsCommand() *cobra.Command {
	var b bench
	var sizes []int
	cmd := &cobra.Command{
		Use:   "lists",
		Short: "Time each format of list, and each way of grouping one, to the first task and until all are planned",
	}
	// All the cases share one table, which is printed at the end.
	results := newTable("Lists, with tasks running while they are read")
	var cases []benchCase
	for _, shape := range listShapes {
		cases = append(cases, benchCase{shape.name, func(ctx context.Context, t testing.TB) {
			server := testbed.Nginx(t, fmt.Sprintf(`location / { return 200 %q; }`, listedContent))
			for _, files := range sizes {
				for range b.runs {
					took, err := timeList(ctx, b.sluice, shape, server.URL, files)
					must(t, err)
					took.addTo(results, fmt.Sprintf("%s, %d files", shape.name, files))
				}
			}
		}})
	}
	b.attach(cmd)
	setCases(cmd, cases...)
	cmd.PostRun = func(*cobra.Command, []string) { results.print(b.out) }
	cmd.Flags().IntSliceVar(&sizes, "files", []int{1000, 100_000, 1_000_000}, "how many files each list has")
	return cmd
}

type listTiming struct {
	first, planned time.Duration
	memory         model.Bytes // zero if the run was over before the first sample
}

func (t listTiming) addTo(results *table, row string) {
	results.add(row, column{"First task, seconds", "%.2f"}, t.first.Seconds())
	results.add(row, column{"All tasks planned, seconds", "%.2f"}, t.planned.Seconds())
	if t.memory > 0 {
		results.add(row, memoryColumn, megabytes(t.memory))
	}
}

// timeList stops a real run once a task has begun and all are in the journal. Tasks run all the while.
func timeList(ctx context.Context, program string, shape listShape, server string, files int) (took listTiming, err error) {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return took, err
	}
	defer os.RemoveAll(dir)
	tasks, err := shape.write(filepath.Join(dir, "list"), server, files)
	if err != nil {
		return took, err
	}
	syscall.Sync()
	flags := strings.Fields(strings.ReplaceAll(shape.flags, "SERVER", server))
	args := []string{"run", "--list", "list", "--dir", "site", "--shell", "echo {#} >&2; sleep 0.1"}
	run := exec.CommandContext(ctx, program, append(args, flags...)...)
	run.Dir = dir
	output, err := run.StderrPipe()
	if err != nil {
		return took, err
	}
	began := time.Now()
	if err := run.Start(); err != nil {
		return took, err
	}
	running, ended := context.WithCancel(context.WithoutCancel(ctx)) // until its output ends
	peaks := make(chan usage)
	go func() { peaks <- watch(run.Process.Pid, "", running.Done()) }()

	var said strings.Builder
	begun := make(chan struct{})
	go func() {
		defer ended()
		splitOutput(output, &said, sync.OnceFunc(func() { close(begun) }))
	}()
	select {
	case <-begun:
		took.first = time.Since(began)
		err = awaitPlan(running, filepath.Join(dir, "site", model.JournalFile), tasks)
	case <-running.Done():
		err = errors.New("no task has run")
	}
	took.planned = time.Since(began)
	_ = run.Process.Signal(syscall.SIGTERM) // it may have ended
	took.memory = (<-peaks).memory
	_ = run.Wait() // it was stopped on purpose
	if err != nil {
		err = fmt.Errorf("%w\n%.1000s", err, &said)
	}
	return took, err
}

// splitOutput tells Sluice's own words from the lines of tasks.
func splitOutput(output io.Reader, said io.Writer, taskBegins func()) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, err := strconv.Atoi(lines.Text()); err == nil {
			taskBegins()
		} else {
			fmt.Fprintln(said, lines.Text())
		}
	}
}

func awaitPlan(running context.Context, path string, tasks int64) error {
	ctx := context.WithoutCancel(running)
	journal, err := store.Open(ctx, path, store.Options{})
	if err != nil {
		return err
	}
	defer journal.Close()
	for over := false; ; over = !delay.For(running, 20*time.Millisecond) {
		jobs, err := journal.Jobs(ctx)
		switch {
		case err != nil || jobs[0].Tasks.Failed > 0:
			return cmp.Or(err, errors.New("tasks have failed"))
		case jobs[0].Tasks.Total == tasks:
			return nil
		case over:
			return fmt.Errorf("the run has ended with %d tasks, not %d", jobs[0].Tasks.Total, tasks)
		}
	}
}
