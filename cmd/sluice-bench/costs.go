package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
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

// A costing measures what Sluice itself takes, from nginx on loopback with a command that does nothing.
type costing struct {
	bench
	ctx    context.Context
	t      testing.TB
	server testbed.Server
}

func newCostsCommand() *cobra.Command {
	var b bench
	cmd := &cobra.Command{
		Use:   "costs",
		Short: "Measure Sluice's own time, CPU and memory: by the gigabyte, the file and the host, and to start",
	}
	newCase := func(name string, run func(costing)) benchCase {
		return benchCase{name, func(ctx context.Context, t testing.TB) {
			server := testbed.Nginx(t, `keepalive_requests 10000000; location /any/ { return 200 "a few bytes"; }`)
			run(costing{b, ctx, t, server})
		}}
	}
	b.attach(cmd)
	setCases(cmd,
		newCase("raw", costing.raw), newCase("start", costing.start), newCase("many", costing.many),
		newCase("huge", costing.huge), newCase("hosts", costing.hosts), newCase("mirrors", costing.mirrors))
	return cmd
}

func (c costing) once(command ...string) usage {
	u, err := measure(c.ctx, c.t, nil, nil, command...)
	must(c.t, err)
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
	results := newTable("One file of %v, fetched and deleted", files.Total())
	for range c.runs {
		for _, tool := range tools {
			u := c.once(tool.command...)
			results.add(tool.name, secondsColumn, u.took.Seconds())
			results.add(tool.name, column{"CPU seconds a GB", "%.2f"}, u.cpu.Seconds()/float64(files.Total())*1e9)
		}
		_, took := c.hash(name)
		results.add("sha256 alone", secondsColumn, took.Seconds())
	}
	results.print(c.out)
}

// hash reads one of the server's files where it lies.
func (c costing) hash(name string) (digest []byte, took time.Duration) {
	file, err := os.Open(filepath.Join(c.server.Dir, name))
	must(c.t, err)
	defer file.Close()
	sum, began := sha256.New(), time.Now()
	if _, err := io.Copy(sum, file); err != nil {
		c.t.Fatal(err)
	}
	return sum.Sum(nil), time.Since(began)
}

func (c costing) start() {
	c.server.Write(c.t, "small", make([]byte, 4000))
	results := newTable("One small file, in a new directory")
	for range c.runs {
		u := c.once(c.run(c.server.URL + "small")...)
		results.add("sluice", column{"Milliseconds", "%.0f"}, milliseconds(u.took))
	}
	results.print(c.out)
}

func (c costing) many() {
	results := newTable("A list of tiny files, 200 to a task")
	for _, files := range []int{100_000, 1_000_000} {
		var list strings.Builder
		for i := range files {
			fmt.Fprintf(&list, "%sany/%d/part-%07d.dat\n", c.server.URL, i/1000, i)
		}
		command := c.run("--list", c.writeList(list.String()), "--batch", "200")
		row := fmt.Sprint(files, " files")
		for range c.runs {
			u := c.once(command...)
			results.add(row, column{"A file, µs", "%.0f"}, microseconds(u.took)/float64(files))
			results.add(row, memoryColumn, megabytes(u.memory))
		}
	}
	results.print(c.out)
}

func (c costing) huge() {
	results := newTable("One large file")
	for _, size := range []model.Bytes{500e6, 20e9} {
		c.server.Write(c.t, "sparse", nil)
		must(c.t, os.Truncate(filepath.Join(c.server.Dir, "sparse"), int64(size)))
		for range c.runs {
			u := c.once(c.run(c.server.URL+"sparse", "--budget", "21GB")...)
			results.add(size.String(), secondsColumn, u.took.Seconds())
			results.add(size.String(), memoryColumn, megabytes(u.memory))
		}
	}
	results.print(c.out)
}
