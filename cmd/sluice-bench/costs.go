package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newCostsCommand) }

// A costing measures what Sluice itself takes, from nginx on loopback with a command that does nothing.
type costing struct {
	ctx    context.Context
	t      testing.TB
	out    io.Writer
	sluice string
	server testbed.Server
}

var costings = map[string]func(costing){
	"raw": costing.raw, "start": costing.start, "many": costing.many, "huge": costing.huge,
	"hosts": costing.hosts, "mirrors": costing.mirrors,
}

func newCostsCommand() *cobra.Command {
	var program string
	names := slices.Sorted(maps.Keys(costings))
	cmd := &cobra.Command{
		Use:       "costs [" + strings.Join(names, "|") + "]...",
		Short:     "Measure Sluice's own time, CPU and memory: by the gigabyte, the file and the host, and to start",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) (err error) {
			program, err = filepath.Abs(program)
			if len(chosen) == 0 {
				chosen = names
			}
			for _, name := range chosen {
				err = cmp.Or(err, withTestbed(func(t testing.TB) {
					server := testbed.Nginx(t, `keepalive_requests 10000000; location /any/ { return 200 "a few bytes"; }`)
					costings[name](costing{cmd.Context(), t, cmd.OutOrStdout(), program, server})
				}))
			}
			return err
		},
	}
	addProgramFlag(cmd.Flags(), &program)
	return cmd
}

func (c costing) once(command ...string) usage {
	u, err := measure(c.ctx, c.t, nil, nil, command...)
	if err != nil {
		c.t.Fatal(err)
	}
	return u
}

func (c costing) run(args ...string) []string {
	return slices.Concat([]string{c.sluice, "run"}, args, []string{"--", "true"})
}

func (c costing) raw() {
	files := dataset.New(dataset.Spec{Files: 1, Size: 2e9})
	fill(c.t, c.server.Dir, files)
	syscall.Sync()
	const name = "f000000.dat"
	url := c.server.URL + name
	digest, _ := c.hash(name)
	sums := testbed.WriteFile(c.t, filepath.Join(c.t.TempDir(), "sums.csv"), fmt.Appendf(nil, "url,sha256\n%s,%x\n", url, digest), 0o644)
	tools := slices.DeleteFunc([]rival{
		{"sluice", c.run(url)},
		{"sluice, with sha256", c.run("--list", sums)},
		{"curl", []string{"sh", "-c", `curl -sSf -o f "$0" && rm f`, url}},
		{"rclone", []string{"sh", "-c", `rclone copy --http-url "$0" ":http:$1" . && rm "$1"`, c.server.URL, name}},
	}, func(tool rival) bool { return !strings.HasPrefix(tool.name, "sluice") && !installed(tool.name) })
	fmt.Fprintf(c.out, "raw: one file of %v, fetched and deleted; median of 9\n", files.Total())
	for _, tool := range tools {
		u := repeat(9, func() usage { return c.once(tool.command...) }).median()
		fmt.Fprintf(c.out, "  %-22s %5.2f s  %.2f CPU seconds a GB\n", tool.name, u.took.Seconds(), u.cpu.Seconds()/float64(files.Total())*1e9)
	}
	alone := repeat(9, func() usage {
		_, took := c.hash(name)
		return usage{took: took}
	}).median()
	fmt.Fprintf(c.out, "  %-22s %5.2f s\n", "sha256 alone", alone.took.Seconds())
}

// hash reads one of the server's files where it lies.
func (c costing) hash(name string) (digest []byte, took time.Duration) {
	file, err := os.Open(filepath.Join(c.server.Dir, name))
	if err != nil {
		c.t.Fatal(err)
	}
	defer file.Close()
	sum, began := sha256.New(), time.Now()
	if _, err := io.Copy(sum, file); err != nil {
		c.t.Fatal(err)
	}
	return sum.Sum(nil), time.Since(began)
}

func (c costing) start() {
	c.server.Write(c.t, "small", make([]byte, 4000))
	u := repeat(21, func() usage { return c.once(c.run(c.server.URL + "small")...) }).median()
	fmt.Fprintf(c.out, "start: one small file in a new directory takes %v; median of 21\n", u.took.Round(time.Millisecond))
}

func (c costing) many() {
	fmt.Fprintln(c.out, "many: a list of tiny files, 200 to a task")
	for _, files := range []int{100_000, 1_000_000} {
		list, err := os.Create(filepath.Join(c.t.TempDir(), "list"))
		if err != nil {
			c.t.Fatal(err)
		}
		lines := bufio.NewWriter(list)
		for i := range files {
			fmt.Fprintf(lines, "%sany/%d/part-%07d.dat\n", c.server.URL, i/1000, i)
		}
		if err := cmp.Or(lines.Flush(), list.Close()); err != nil {
			c.t.Fatal(err)
		}
		u := c.once(c.run("--list", list.Name(), "--batch", "200")...)
		fmt.Fprintf(c.out, "  %8d files  %6.1f s  %v a file  memory %v\n", files, u.took.Seconds(), (u.took / time.Duration(files)).Round(time.Microsecond), u.memory)
	}
}

func (c costing) huge() {
	fmt.Fprintln(c.out, "huge: one file")
	for _, size := range []model.Bytes{500e6, 20e9} {
		c.server.Write(c.t, "sparse", nil)
		if err := os.Truncate(filepath.Join(c.server.Dir, "sparse"), int64(size)); err != nil {
			c.t.Fatal(err)
		}
		u := c.once(c.run(c.server.URL+"sparse", "--budget", "21GB")...)
		fmt.Fprintf(c.out, "  %8v  %5.1f s  memory %v\n", size, u.took.Seconds(), u.memory)
	}
}
