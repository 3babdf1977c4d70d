package catalog

import (
	"fmt"
	"path"
	"slices"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

// needs is what a job asks of each task. A task that cannot give it fails when
// it is planned, with its line number, and nothing is fetched for it.
type needs struct {
	all []string // the columns that there are
	// named are the columns that the command has placeholders for.
	named []string
	// passedOn are the columns that the job gets to see, sorted.
	passedOn []string
	// files is the highest of {1}, {2} and so on. It is not checked for batches.
	files int
}

func newNeeds(job model.JobSpec, columns []string) needs {
	n := needs{all: columns}
	if job.Command == nil && job.Shell == "" {
		n.passedOn = slices.Sorted(slices.Values(columns))
		return n
	}
	n.files, n.named = command.Uses(job, columns)
	if n.passedOn = n.named; job.Batch > 0 {
		n.files = 0
	}
	return n
}

// unmet says why the job cannot run on a unit whose files have these paths, if it cannot.
func (n needs) unmet(paths []string, u unit) string {
	if len(paths) < n.files {
		return fmt.Sprintf("the command uses {%d}, and there is no file after %q: add its mate, or leave it out", n.files, path.Base(paths[len(paths)-1]))
	}
	for _, file := range paths[:min(2, n.files)] {
		if len(paths) > 1 && unpaired(file, paths) {
			return fmt.Sprintf("a mate is missing, and %q is unpaired: add the mate, or leave these files out", path.Base(file))
		}
	}
	return n.unmetColumns(u)
}

func (n needs) unmetColumns(u unit) string {
	for _, name := range n.named {
		if slices.Contains(u.Mixed, name) {
			return fmt.Sprintf("the command uses {%s}, and the rows of this task differ in it: group them another way", name)
		}
		if _, has := u.Columns[name]; !has {
			return fmt.Sprintf("the command uses {%s}, and no list gives these files that column: add it", name)
		}
	}
	return ""
}
