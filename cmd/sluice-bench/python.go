package main

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
)

//go:embed python_loop.py
var pythonLoop string

// The training loop takes about 40 MB/s.
const (
	shardCount      = 60
	samplesPerShard = 40
	sampleSize      = 200_000
	timePerSample   = 5 * time.Millisecond
	trainingBudget  = "100MB"
	// A peer is stopped at this multiple of Sluice's time.
	peerTimeLimit = 2.5

	tinyFileCount = 5000
)

var trainingPath = widePath(50, 60e6, 0.0001)

// A pythonBench holds the flags of the command.
type pythonBench struct {
	bench
	python string
	source string
}

func newPythonCommand() *cobra.Command {
	b := &pythonBench{}
	cmd := &cobra.Command{
		Use:   "python",
		Short: "Time the Python package against local files, WebDataset and curl; real TCP takes root",
	}
	b.attach(cmd)
	setCases(cmd, benchCase{"train", b.train}, benchCase{"first", b.firstFile}, benchCase{"cost", b.costPerFile})
	cmd.Flags().StringVar(&b.python, "python", "python3", "a Python that has PyTorch and WebDataset")
	cmd.Flags().StringVar(&b.source, "package", "python", "the folder that holds the Python package")
	return cmd
}

// A pythonTrial is what python_loop.py prints.
type pythonTrial struct {
	Seconds float64
	Bytes   int
}

func (b *pythonBench) run(ctx context.Context, t testing.TB, args ...string) (trial pythonTrial) {
	source, err := filepath.Abs(b.source)
	must(t, err)
	cmd := exec.CommandContext(ctx, b.python, append([]string{"-Wignore", "-c", pythonLoop}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PYTHONPATH="+source, "SLUICE_BINARY="+b.sluice, "no_proxy=*")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &trial)
	}
	must(t, err)
	return trial
}

// makeShard returns a tar file of random samples.
func makeShard(t testing.TB, shard, samples int) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	random := rand.NewChaCha8([32]byte{byte(shard)})
	for n := range samples {
		err := w.WriteHeader(&tar.Header{Name: fmt.Sprintf("%d-%d.bin", shard, n), Size: sampleSize})
		if err == nil {
			_, err = io.CopyN(w, random, sampleSize)
		}
		must(t, err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// serveShards returns the shards' folder and URL, and the range that names them.
func serveShards(t testing.TB, far *wire.End, count, samples int) (dir, url, names string) {
	server := testbed.At(t, far, func() testbed.Server { return testbed.Nginx(t) })
	for shard := range count {
		server.Write(t, fmt.Sprintf("shard-%03d.tar", shard), makeShard(t, shard, samples))
	}
	// Otherwise the files would be written out during the first trial.
	syscall.Sync()
	return server.Dir + "/", server.URL, fmt.Sprintf("shard-{000..%03d}.tar", count-1)
}

func (b *pythonBench) train(ctx context.Context, t testing.TB) {
	w := testbed.Wire(t, trainingPath)
	dir, url, names := serveShards(t, w.Far, shardCount, samplesPerShard)
	const total = shardCount * samplesPerShard * sampleSize
	results := newTable("Training on %d shards, %v, with a budget of %s, over %s",
		shardCount, model.Bytes(total), trainingBudget, describePath(trainingPath))
	defer results.print(b.out)
	step := fmt.Sprint(timePerSample.Seconds())
	limit := time.Hour.Seconds()
	var local float64
	for _, c := range []struct{ name, how, shards string }{
		{"local files", "plain", dir + names},
		{"sluice.files", "sluice", url + names},
		{"sluice.torch.Dataset, 1 worker", "torch", url + names},
		{"WebDataset on URLs", "plain", url + names},
		{"WebDataset on URLs, 8 workers", "workers", url + names},
	} {
		var times []float64
		for range b.runs {
			trial := testbed.At(t, w.Near, func() pythonTrial {
				return b.run(ctx, t, "train", c.how, c.shards, trainingBudget, step, fmt.Sprint(limit))
			})
			if trial.Seconds >= limit {
				results.note(c.name, secondsColumn, fmt.Sprintf("stopped at %.1f, with %d%% read", trial.Seconds, 100*trial.Bytes/total))
				times = nil
				break
			}
			if trial.Bytes != total {
				t.Fatalf("%s read %d bytes of %d", c.name, trial.Bytes, total)
			}
			times = append(times, trial.Seconds)
		}
		if local == 0 {
			local = median(times)
		}
		if c.how == "sluice" {
			limit = peerTimeLimit * median(times)
		}
		for _, seconds := range times {
			results.add(c.name, secondsColumn, seconds)
			results.add(c.name, overLocalColumn, seconds/local)
		}
	}
}

func (b *pythonBench) firstFile(ctx context.Context, t testing.TB) {
	w := testbed.Wire(t, trainingPath)
	results := newTable("Seconds to the first of 20 files, over %s", describePath(trainingPath))
	for _, samples := range []int{1, samplesPerShard} {
		_, url, names := serveShards(t, w.Far, 20, samples)
		row := model.Bytes(samples * sampleSize).String()
		for range b.runs {
			must(t, w.Near.Enter(func() error {
				results.add(row, column{"sluice.files", "%.2f"}, b.run(ctx, t, "first", url+names).Seconds)
				curl, err := measure(ctx, t, nil, nil, "curl", "-sSf", "-o", os.DevNull, url+"shard-000.tar")
				results.add(row, column{"curl", "%.2f"}, curl.took.Seconds())
				return err
			}))
		}
	}
	results.print(b.out)
}

// costPerFile runs the same empty loop in Python and in Go. The difference is the package's own cost.
func (b *pythonBench) costPerFile(ctx context.Context, t testing.TB) {
	dir := t.TempDir()
	for n := range tinyFileCount {
		testbed.WriteFile(t, filepath.Join(dir, fmt.Sprint(n)), []byte{0}, 0o644)
	}
	syscall.Sync()
	results := newTable("An empty loop over %d local files", tinyFileCount)
	perFile := column{"A file, ms", "%.3f"}
	for range b.runs {
		inPython := b.run(ctx, t, "empty", dir)
		if inPython.Bytes != tinyFileCount {
			t.Fatalf("the loop saw %d files of %d", inPython.Bytes, tinyFileCount)
		}
		results.add("Python", perFile, 1000*inPython.Seconds/tinyFileCount)
		results.add("Go", perFile, milliseconds(timeEmptyLoop(ctx, t, dir))/tinyFileCount)
	}
	results.print(b.out)
}

// timeEmptyLoop returns the time from the first file of a loop in Go to its last.
func timeEmptyLoop(ctx context.Context, t testing.TB, dir string) time.Duration {
	site, err := sluice.Open(ctx, sluice.Options{Dir: t.TempDir()})
	must(t, err)
	defer site.Close()
	var first, last time.Time
	for _, err := range site.Files(ctx, sluice.Request{Dataset: sluice.Dataset{Sources: []string{dir}}}) {
		must(t, err)
		last = time.Now()
		if first.IsZero() {
			first = last
		}
	}
	return last.Sub(first)
}
