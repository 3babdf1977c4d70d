package results

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

// outputOwners keeps two tasks from writing one file beside their declared outputs, which planning cannot foresee.
//
// A task is known by its first declared output, and not by its number, because a task
// whose input has changed may be replaced by another that rightly writes the same files.
// It is safe for concurrent use. A nil outputOwners allows everything.
type outputOwners struct {
	workDir string
	seed    maphash.Seed

	mu     sync.Mutex
	byPath map[uint64]uint64 // both are hashes of paths
}

func newOutputOwners(job model.Job) *outputOwners {
	if len(job.Output) == 0 {
		return nil
	}
	return &outputOwners{workDir: job.WorkDir, seed: maphash.MakeSeed(), byPath: map[uint64]uint64{}}
}

// claim gives the paths to the task whose first declared output is the first of them, unless one is another's.
func (o *outputOwners) claim(paths []string) error {
	if o == nil || len(paths) == 0 {
		return nil
	}
	claimant := maphash.String(o.seed, paths[0])
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range paths {
		if owner, taken := o.byPath[maphash.String(o.seed, path)]; taken && owner != claimant {
			return fmt.Errorf("another task has written %q too: give each task a folder of its own, as in `output: out/{/.}/result`",
				outputs.Relative(path, o.workDir))
		}
	}
	for _, path := range paths {
		o.byPath[maphash.String(o.seed, path)] = claimant
	}
	return nil
}

// claimRecorded is claim for files that are in place already. Uploads have claims of their own.
func (o *outputOwners) claimRecorded(files []model.OutputFile) error {
	if o == nil {
		return nil
	}
	var paths []string
	for _, file := range files {
		if _, uploaded := file.UploadName(); !uploaded {
			paths = append(paths, outputs.Resolve(file.Path, o.workDir))
		}
	}
	return o.claim(paths)
}
