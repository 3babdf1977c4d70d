package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	tasksPerPage = 4096
	// checksAtOnce hides the round trips of a network file system, or of an upload's destination.
	checksAtOnce = 32
)

// A finding is the worst condition among a task's outputs, and the path of the one that is in it.
type finding struct {
	task      int64
	condition outputs.Condition
	path      string
}

// An outputChecker compares done tasks' outputs with their records.
type outputChecker struct {
	job     model.Job
	files   rootedfs.FS
	record  store.Results
	uploads *upload.Checker
	// uploadErr is set once the destination has failed to answer. It is not asked again.
	uploadErr atomic.Pointer[error]
}

// findLostOutputs returns the done tasks that have lost an output. It refuses if another's has been rewritten.
func (f *Findings) findLostOutputs(ctx context.Context) ([]int64, error) {
	if !declaresOutputs(f.job) || f.job.KeepDone {
		return nil, nil
	}
	files, err := outputs.FilesOf(f.job)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	uploads := upload.NewChecker(f.job.Upload, f.options.Uploads)
	c := &outputChecker{job: f.job, files: files, record: f.options.Record, uploads: uploads}
	var lost []int64
	var firstLost, firstRewritten finding
	for after := int64(0); ; {
		page, err := c.readPage(ctx, after)
		if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			break
		}
		after = page[len(page)-1].Number
		findings, err := c.checkAll(ctx, page)
		if err != nil {
			return nil, fmt.Errorf("check the outputs of done tasks: %w; `keep_done` would take them as they are", err)
		}
		for i, found := range findings {
			_ = f.owners.claimRecorded(page[i].Outputs) // a clash fails the later of two tasks, and these are done
			switch found.condition {
			case outputs.Lost:
				if f.options.OutputsDeleted {
					continue
				}
				lost = append(lost, found.task)
				firstLost = cmp.Or(firstLost, found)
			case outputs.Rewritten:
				firstRewritten = cmp.Or(firstRewritten, found)
			case outputs.Intact:
			}
		}
	}

	if firstRewritten.task != 0 && !f.options.Retried {
		change := fmt.Sprintf("%q has been changed since task %d wrote it", firstRewritten.path, firstRewritten.task)
		return nil, f.options.outdated(change)
	}
	if err := c.uploadErr.Load(); err != nil {
		f.notice("could not check that what done tasks uploaded is still there: %v", *err)
	}
	if len(lost) > 0 {
		f.notice("running %s again whose output is gone or cut short, such as %q",
			count(int64(len(lost)), "done task"), firstLost.path)
	}
	return lost, nil
}

// readPage returns the next done tasks. One that has no record of its outputs, because an
// earlier version of Sluice or an outside worker ran it, is given those that its templates name.
func (c *outputChecker) readPage(ctx context.Context, afterNumber int64) ([]store.TaskOutputs, error) {
	page, err := c.record.Outputs(ctx, afterNumber, tasksPerPage)
	unrecorded := func(t store.TaskOutputs) bool { return len(t.Outputs) == 0 }
	if err != nil || !slices.ContainsFunc(page, unrecorded) {
		return page, err
	}
	template, err := command.Parse(c.job.JobSpec)
	if err != nil {
		return nil, err
	}
	tasks, err := c.record.DoneTasks(ctx, page[0].Number, page[len(page)-1].Number)
	if err != nil {
		return nil, err
	}
	byNumber := map[int64]model.Task{}
	for _, t := range tasks {
		byNumber[t.Number] = t.Task
	}
	for i, t := range page {
		if unrecorded(t) {
			page[i].Outputs = c.declared(template, byNumber[t.Number])
		}
	}
	return page, nil
}

// declared returns the local outputs that a task must have written, as far as they can be told from its job.
func (c *outputChecker) declared(template *command.Template, task model.Task) (files []model.OutputFile) {
	// A task whose paths cannot be worked out any more keeps its done mark.
	declared, _ := template.Outputs(task)
	for _, output := range declared {
		if output.Field != "stderr" && output.Exact && !strings.HasPrefix(output.Path, "{out}/") {
			files = append(files, model.OutputFile{Path: outputs.Relative(output.Path, c.job.WorkDir), Size: model.UnknownSize})
		}
	}
	return files
}

func (c *outputChecker) checkAll(ctx context.Context, page []store.TaskOutputs) ([]finding, error) {
	findings := make([]finding, len(page))
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(checksAtOnce, len(page)) {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(page) {
					return nil
				}
				findings[i], err = c.checkTask(ctx, page[i])
			}
			return cmp.Or(err, ctx.Err())
		})
	}
	return findings, group.Wait()
}

func (c *outputChecker) checkTask(ctx context.Context, task store.TaskOutputs) (finding, error) {
	worst := finding{task: task.Number}
	for _, file := range task.Outputs {
		condition, err := c.checkFile(ctx, file)
		if err != nil {
			return worst, err
		}
		if condition > worst.condition {
			worst.condition = condition
			worst.path = file.Path
		}
	}
	return worst, nil
}

func (c *outputChecker) checkFile(ctx context.Context, file model.OutputFile) (outputs.Condition, error) {
	name, uploaded := file.UploadName()
	if !uploaded || c.job.UploadTo == "" {
		return outputs.Check(c.files, file, c.job.WorkDir)
	}
	if c.uploadErr.Load() != nil {
		return outputs.Intact, nil
	}
	condition, err := c.uploads.Check(ctx, name, file.Size)
	if err != nil {
		// Some destinations take files but show none, which must not stop a run.
		c.uploadErr.CompareAndSwap(nil, &err)
	}
	return condition, nil
}
