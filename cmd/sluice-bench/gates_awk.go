package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	examples "github.com/sluice/sluice/configs/gates"
	"github.com/sluice/sluice/model"
)

// awkTopTen prints what count-samps does.
const awkTopTen = `awk '{ n[$0]++ } END { for (v in n) print v, n[v] }' values/* | LC_ALL=C sort -k2,2nr -k1,1 | head -n 10`

// An awkCase is files of values that follow Zipf's law.
type awkCase struct {
	files, lines int
	distinct     uint64
	prefix       string
}

var awkCases = []awkCase{
	{8, 100_000, 100_000, ""},
	{16, 40_000_000, 100_000, ""},
	{1, 40_000_000, 100_000, ""},
	{4000, 40_000_000, 100_000, ""},
	{16, 20_000_000, 100_000, "https://example.org/page/"},
	{16, 10_000_000, 1e9, ""},
	{16, 20_000_000, 1e9, ""},
}

func newAwkCommand() *cobra.Command {
	var b bench
	cmd := &cobra.Command{
		Use:   "awk",
		Short: "Time `sluice launch count-samps.xml` on local files against the same count in awk",
	}
	b.attach(cmd)
	setRun(cmd, func(ctx context.Context, t testing.TB) {
		results := newTable("The ten most frequent lines")
		defer results.print(b.out)
		for _, c := range awkCases {
			c.run(ctx, t, b, results)
		}
	})
	return cmd
}

func (c awkCase) run(ctx context.Context, t testing.TB, b bench, results *table) {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	must(t, os.CopyFS(dir, examples.Files))
	must(t, c.write(filepath.Join(dir, "values")))
	row := fmt.Sprintf("%d lines of %s0..%d in %d files", c.lines, c.prefix, c.distinct, c.files)
	for range b.runs {
		awk, err := measureCommand(ctx, dir, "sh", "-c", awkTopTen)
		must(t, err)
		ours, err := measureCommand(ctx, dir, b.sluice, "launch", "count-samps.xml", "--set", "input=values")
		must(t, err)
		must(t, os.RemoveAll(filepath.Join(dir, ".sluice"))) // Otherwise the next run would find its tasks done.
		results.add(row, column{"awk, seconds", "%.2f"}, awk.seconds)
		results.add(row, column{"Sluice, seconds", "%.2f"}, ours.seconds)
		results.add(row, column{"Speed-up", "%.1f"}, awk.seconds/ours.seconds)
		results.add(row, column{"awk's memory, MB", "%.0f"}, megabytes(awk.memory))
		results.add(row, column{"Sluice's largest process, MB", "%.0f"}, megabytes(ours.memory))
		agreement := "estimated"
		if awk.output == ours.output {
			agreement = "equal"
		}
		results.note(row, column{heading: "Top ten"}, agreement)
	}
}

func (c awkCase) write(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, c.distinct)
	line := slices.Grow([]byte(c.prefix), 32)
	for i := range c.files {
		file, err := os.Create(filepath.Join(dir, strconv.Itoa(i)))
		if err != nil {
			return err
		}
		w := bufio.NewWriter(file)
		for range c.lines / c.files {
			_, _ = w.Write(append(strconv.AppendUint(line, zipf.Uint64(), 10), '\n')) // Flush reports any error
		}
		if err := errors.Join(w.Flush(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

type commandCost struct {
	output  string
	seconds float64
	memory  model.Bytes // the peak of its largest process
}

func measureCommand(ctx context.Context, dir string, args ...string) (commandCost, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	start := time.Now()
	cmd.Dir = dir
	output, err := cmd.Output()
	if err != nil {
		return commandCost{}, fmt.Errorf("%s: %w", args[0], err)
	}
	memory := model.Bytes(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "linux" {
		memory <<= 10
	}
	return commandCost{string(output), time.Since(start).Seconds(), memory}, nil
}
