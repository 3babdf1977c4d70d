package catalog

import (
	"fmt"
	"path"
	"slices"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// needs is what a job asks of each task. A task that cannot give it fails when
// it is planned, with its line number, and nothing is fetched for it.
type needs struct {
	allColumns []string
	// usedColumns are those that the command has placeholders for.
	usedColumns []string
	// visibleColumns are those that the job gets to see, sorted. A job with no command sees them all.
	visibleColumns []string
	// operands is the highest of {1}, {2} and so on. It is not checked for batches.
	operands int
}

func newNeeds(job model.JobSpec, columns []string) needs {
	n := needs{allColumns: columns}
	if !job.RunsCommand() {
		n.visibleColumns = slices.Sorted(slices.Values(columns))
		return n
	}
	n.operands, n.usedColumns = command.Uses(job, columns)
	n.visibleColumns = n.usedColumns
	if job.Batch > 0 {
		n.operands = 0
	}
	return n
}

// withUsedColumn drops the column from an input's role unless the job can see it, which keeps the journal small.
func (n *needs) withUsedColumn(in store.Input) store.Input {
	if in.Role.Column != "" && !slices.Contains(n.visibleColumns, in.Role.Column) {
		in.Role.Column = ""
	}
	return in
}

// unmet says why the job cannot run on a group whose operands have these paths, if it cannot.
func (n *needs) unmet(paths []string, g *fileGroup) string {
	if len(paths) < n.operands {
		return fmt.Sprintf("the command uses {%d}, and there is no file after %q: add its mate, or leave it out; "+
			"to pass those braces on, write {{%[1]d}}", n.operands, path.Base(paths[len(paths)-1]))
	}
	for _, file := range paths[:min(2, n.operands)] {
		if len(paths) > 1 && isUnpaired(file, paths) {
			return fmt.Sprintf("a mate is missing, and %q is unpaired: add the mate, or leave these files out", path.Base(file))
		}
	}
	return n.unmetByContents(g)
}

// unmetByContents is the part of unmet that needs no paths.
func (n *needs) unmetByContents(g *fileGroup) string {
	if len(g.Files) > maxTaskFiles {
		return fmt.Sprintf("it has %d files, and the limit for a task is %d: give it fewer directories", len(g.Files), maxTaskFiles)
	}
	for _, name := range n.usedColumns {
		if slices.Contains(g.Mixed, name) {
			return fmt.Sprintf("the command uses {%s}, and the rows of this task differ in it: group them another way", name)
		}
		if _, has := g.Columns[name]; !has {
			return fmt.Sprintf("the command uses {%s}, and no list gives these files that column: add it", name)
		}
	}
	return ""
}
