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
	"slices"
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

func init() { commands = append(commands, newListsCommand) }

func newListsCommand() *cobra.Command {
	var program string
	var sizes []int
	var names []string
	for _, shape := range listShapes {
		names = append(names, shape.name)
	}
	cmd := &cobra.Command{
		Use:       "lists [" + strings.Join(names, "|") + "]...",
		Short:     "Time each format of list, and each way of grouping one, to the first task and until all are planned",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) (err error) {
			if program, err = filepath.Abs(program); err != nil {
				return err
			}
			return withTestbed(func(t testing.TB) {
				server := testbed.Nginx(t, fmt.Sprintf(`location / { return 200 %q; }`, listedContent))
				fmt.Fprintf(cmd.OutOrStdout(), "%-18s %9s %11s %12s %8s\n", "list", "files", "first task", "all planned", "memory")
				for _, shape := range listShapes {
					if len(chosen) > 0 && !slices.Contains(chosen, shape.name) {
						continue
					}
					for _, files := range sizes {
						took, err := timeList(cmd.Context(), program, shape, server.URL, files)
						if err != nil {
							t.Fatalf("%s of %d files: %v", shape.name, files, err)
						}
						fmt.Fprintf(cmd.OutOrStdout(), "%-18s %9d %v\n", shape.name, files, took)
					}
				}
			})
		},
	}
	addProgramFlag(cmd.Flags(), &program)
	cmd.Flags().IntSliceVar(&sizes, "files", []int{1000, 100_000, 1_000_000}, "how many files each list has")
	return cmd
}

type listTiming struct {
	first, planned time.Duration
	memory         model.Bytes
}

func (t listTiming) String() string {
	text := fmt.Sprintf("%9.2f s %10.2f s", t.first.Seconds(), t.planned.Seconds())
	if t.memory == 0 {
		return text // it was over before the first sample
	}
	return fmt.Sprintf("%s %8v", text, t.memory)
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
