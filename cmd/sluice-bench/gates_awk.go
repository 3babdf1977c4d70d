package main

import (
	"bufio"
	"cmp"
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
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	examples "github.com/sluice/sluice/configs/gates"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newAwkCommand) }

// awkTopTen prints what count-samps does.
const awkTopTen = `awk '{ n[$0]++ } END { for (v in n) print v, n[v] }' values/* | LC_ALL=C sort -k2,2nr -k1,1 | head -n 10`

// An awkCase is files of values that follow Zipf's law.
type awkCase struct {
	files, lines int
	distinct     uint64
	prefix       string
}

func newAwkCommand() *cobra.Command {
	var sluice string
	cmd := &cobra.Command{
		Use:   "awk",
		Short: "Time `sluice launch count-samps.xml` on local files against the same count in awk",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if sluice, err = filepath.Abs(sluice); err != nil {
				return err
			}
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			defer w.Flush()
			fmt.Fprintln(w, "input\tawk\tmemory\tsluice\tlargest process\tspeed-up\ttop ten")
			for _, c := range []awkCase{
				{8, 100_000, 100_000, ""},
				{16, 40_000_000, 100_000, ""},
				{1, 40_000_000, 100_000, ""},
				{4000, 40_000_000, 100_000, ""},
				{16, 20_000_000, 100_000, "https://example.org/page/"},
				{16, 10_000_000, 1e9, ""},
				{16, 20_000_000, 1e9, ""},
			} {
				row, err := c.run(cmd.Context(), sluice)
				if err != nil {
					return err
				}
				fmt.Fprintf(w, "%d lines of %s0..%d in %d files\t%s\n", c.lines, c.prefix, c.distinct, c.files, row)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&sluice, "sluice", "bin/sluice", `the program to time, which "make build" makes`)
	return cmd
}

func (c awkCase) run(ctx context.Context, sluice string) (string, error) {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := cmp.Or(os.CopyFS(dir, examples.Files), c.write(filepath.Join(dir, "values"))); err != nil {
		return "", err
	}
	awk, errAwk := measureCommand(ctx, dir, "sh", "-c", awkTopTen)
	ours, errOurs := measureCommand(ctx, dir, sluice, "launch", "count-samps.xml", "--set", "input=values")
	agreement := "estimated"
	if awk.output == ours.output {
		agreement = "equal"
	}
	row := fmt.Sprintf("%.2f s\t%v\t%.2f s\t%v\t%.1fx\t%s",
		awk.seconds, awk.memory, ours.seconds, ours.memory, awk.seconds/ours.seconds, agreement)
	return row, errors.Join(errAwk, errOurs)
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
