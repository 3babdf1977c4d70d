package main

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newPythonCommand) }

//go:embed python_loop.py
var pythonLoop string

// The training loop takes about 40 MB/s, and one stream carries 8 MB/s.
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

var trainingLink = link.Shape{RTT: 50 * time.Millisecond, Window: 400e3, Rate: 100e6}

// A pythonBench holds the flags of the command.
type pythonBench struct {
	out    io.Writer
	python string
	sluice string
	source string
}

func newPythonCommand() *cobra.Command {
	b := &pythonBench{}
	trials := map[string]func(context.Context, testing.TB){"train": b.train, "first": b.firstFile, "cost": b.costPerFile}
	cmd := &cobra.Command{
		Use:       "python [train|first|cost]...",
		Short:     "Time the Python package against local files, WebDataset and curl",
		Args:      cobra.OnlyValidArgs,
		ValidArgs: []string{"train", "first", "cost"},
		RunE: func(cmd *cobra.Command, names []string) error {
			b.out = cmd.OutOrStdout()
			var errSluice, errSource error
			b.sluice, errSluice = filepath.Abs(b.sluice)
			b.source, errSource = filepath.Abs(b.source)
			if err := errors.Join(errSluice, errSource); err != nil {
				return err
			}
			if len(names) == 0 {
				names = cmd.ValidArgs
			}
			return withTestbed(func(t testing.TB) {
				for _, name := range names {
					trials[name](cmd.Context(), t)
				}
			})
		},
	}
	cmd.Flags().StringVar(&b.python, "python", "python3", "a Python that has PyTorch and WebDataset")
	cmd.Flags().StringVar(&b.sluice, "sluice", "bin/sluice", `the program to time, which "make build" makes`)
	cmd.Flags().StringVar(&b.source, "package", "python", "the folder that holds the Python package")
	return cmd
}

// A pythonTrial is what python_loop.py prints.
type pythonTrial struct {
	Seconds float64
	Bytes   int
}

func (b *pythonBench) run(ctx context.Context, t testing.TB, args ...string) (trial pythonTrial) {
	cmd := exec.CommandContext(ctx, b.python, append([]string{"-Wignore", "-c", pythonLoop}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PYTHONPATH="+b.source, "SLUICE_BINARY="+b.sluice, "no_proxy=*")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &trial)
	}
	if err != nil {
		t.Fatal(err)
	}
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
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// serveShards returns the shards' folder and URL over the link, and the range that names them.
func serveShards(t testing.TB, count, samples int) (dir, url, names string) {
	wan := link.New(trainingLink)
	t.Cleanup(func() { wan.Close() })
	server := testbed.Nginx(t).Over(t, wan)
	for shard := range count {
		server.Write(t, fmt.Sprintf("shard-%03d.tar", shard), makeShard(t, shard, samples))
	}
	// Otherwise the files would be written out during the first trial.
	syscall.Sync()
	return server.Dir + "/", server.URL, fmt.Sprintf("shard-{000..%03d}.tar", count-1)
}

func (b *pythonBench) train(ctx context.Context, t testing.TB) {
	dir, url, names := serveShards(t, shardCount, samplesPerShard)
	const total = shardCount * samplesPerShard * sampleSize
	fmt.Fprintf(b.out, "training on %d shards, %v, with a budget of %s\n", shardCount, model.Bytes(total), trainingBudget)
	limit := time.Hour.Seconds()
	var local float64
	for _, c := range []struct{ name, how, shards string }{
		{"local files", "plain", dir + names},
		{"sluice.files", "sluice", url + names},
		{"sluice.torch.Dataset, 1 worker", "torch", url + names},
		{"WebDataset on URLs", "plain", url + names},
		{"WebDataset on URLs, 8 workers", "workers", url + names},
	} {
		step := fmt.Sprint(timePerSample.Seconds())
		trial := b.run(ctx, t, "train", c.how, c.shards, trainingBudget, step, fmt.Sprint(limit))
		if local == 0 {
			local = trial.Seconds
		}
		switch {
		case trial.Bytes == total:
			fmt.Fprintf(b.out, "  %-30s %5.1f s  %.2fx local\n", c.name, trial.Seconds, trial.Seconds/local)
		case trial.Seconds >= limit:
			fmt.Fprintf(b.out, "  %-30s stopped at %.1f s, with %d%% read\n", c.name, trial.Seconds, 100*trial.Bytes/total)
		default:
			t.Fatalf("%s read %d bytes of %d", c.name, trial.Bytes, total)
		}
		if c.how == "sluice" {
			limit = peerTimeLimit * trial.Seconds
		}
	}
}

func (b *pythonBench) firstFile(ctx context.Context, t testing.TB) {
	const rounds = 3
	for _, samples := range []int{1, samplesPerShard} {
		_, url, names := serveShards(t, 20, samples)
		var ours, curl []float64
		for range rounds {
			ours = append(ours, b.run(ctx, t, "first", url+names).Seconds)
			began := time.Now()
			fetch := exec.CommandContext(ctx, "curl", "-sSf", "--noproxy", "*", "-o", os.DevNull, url+"shard-000.tar")
			if err := fetch.Run(); err != nil {
				t.Fatalf("curl: %v", err)
			}
			curl = append(curl, time.Since(began).Seconds())
		}
		slices.Sort(ours)
		slices.Sort(curl)
		fmt.Fprintf(b.out, "the first of 20 files of %v: sluice.files %.2f s, curl %.2f s (medians of %d)\n",
			model.Bytes(samples*sampleSize), ours[rounds/2], curl[rounds/2], rounds)
	}
}

// costPerFile runs the same empty loop in Python and in Go. The difference is the package's own cost.
func (b *pythonBench) costPerFile(ctx context.Context, t testing.TB) {
	dir := t.TempDir()
	for n := range tinyFileCount {
		testbed.WriteFile(t, filepath.Join(dir, fmt.Sprint(n)), []byte{0}, 0o644)
	}
	syscall.Sync()
	inPython := b.run(ctx, t, "empty", dir)
	if inPython.Bytes != tinyFileCount {
		t.Fatalf("the loop saw %d files of %d", inPython.Bytes, tinyFileCount)
	}

	site, err := sluice.Open(ctx, sluice.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	var first, last time.Time
	for _, err := range site.Files(ctx, sluice.Request{Dataset: sluice.Dataset{Sources: []string{dir}}}) {
		if err != nil {
			t.Fatal(err)
		}
		last = time.Now()
		if first.IsZero() {
			first = last
		}
	}
	fmt.Fprintf(b.out, "an empty loop over %d local files: %.3f ms a file in Python, %.3f ms in Go\n",
		tinyFileCount, 1000*inPython.Seconds/tinyFileCount, 1000*last.Sub(first).Seconds()/tinyFileCount)
}
