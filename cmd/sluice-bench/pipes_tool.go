package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// newPacedSumCommand is the tool of the pipes command. It stands for one that computes at some rate, but leaves the CPUs to the path.
func newPacedSumCommand() *cobra.Command {
	var rate float64
	cmd := &cobra.Command{
		Use:    "paced-sum FILE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return pacedSum(cmd.OutOrStdout(), args[0], rate) },
	}
	cmd.Flags().Float64Var(&rate, "rate", 0, "bytes a second, or 0 for no limit")
	return cmd
}

func pacedSum(out io.Writer, path string, rate float64) error {
	// Unlike os.Open, this gives a pipe whose reads block, as those of most tools do.
	fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	sum, buffer := crc32.NewIEEE(), make([]byte, 128<<10)
	var size int64
	var owed time.Duration // It falls below zero by what a sleep has overshot.
	for {
		n, err := file.Read(buffer)
		if errors.Is(err, io.EOF) {
			_, err = fmt.Fprintln(out, sum.Sum32(), size)
			return err
		}
		if err != nil {
			return err
		}
		began := time.Now()
		sum.Write(buffer[:n])
		size += int64(n)
		if rate > 0 {
			owed += time.Duration(float64(n) / rate * float64(time.Second))
			time.Sleep(owed)
			owed -= time.Since(began)
		}
	}
}
