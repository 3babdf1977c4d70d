package local

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// BenchmarkTrivialTask sets the cost of a task that does nothing against that of xargs.
func BenchmarkTrivialTask(b *testing.B) {
	const slots = 8
	for name, spec := range map[string]model.JobSpec{"command": {Command: []string{"true", "{}"}}, "shell": {Shell: "true {}"}} {
		b.Run(name, func(b *testing.B) {
			var out bytes.Buffer
			f := newFixture(b, spec, Options{Stdout: &out, Stderr: &out})
			var running sync.WaitGroup
			var taken atomic.Int64
			for range slots {
				running.Go(func() {
					for taken.Add(1) <= int64(b.N) {
						if got := f.Run(b.Context(), attempt(1)); got.Result != executor.Succeeded {
							b.Error(got.Cause)
						}
					}
				})
			}
			running.Wait()
		})
	}
	b.Run("xargs", func(b *testing.B) {
		xargs := exec.Command("xargs", "-n1", fmt.Sprint("-P", slots), "true")
		xargs.Stdin = strings.NewReader(strings.Repeat("/stage/in.dat\n", b.N))
		if err := xargs.Run(); err != nil {
			b.Fatal(err)
		}
	})
}
