package sluice

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/policy"
)

// A Plan shows only this many commands and causes.
const (
	commandsShown   = 5
	rejectionsShown = 20
)

// serversTried is how many servers a dry run asks for a file.
const serversTried = 16

// summarizePlan describes a job that has been planned, and has run nothing.
func (r *Run) summarizePlan(ctx context.Context, block model.Bytes) (*Plan, error) {
	engine := r.site.engine
	job, err := engine.Jobs().Get(r.Name)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Budget: engine.Budget(), Tasks: r.Status().Tasks, Notices: r.Notices()}
	if r.site.fetcherOf(job) == model.FetchOnWorkers {
		plan.Budget = job.NodeBudget
	}
	for _, dataset := range job.Datasets {
		if err := r.describeListing(ctx, dataset, plan); err != nil {
			return nil, err
		}
	}
	b := &planBuilder{plan: plan, job: job.JobSpec, scratch: engine.Dir(), block: block, firstOnServer: map[string]model.File{}}
	b.tape = newTapeSurvey(engine.Jobs().Client(job), plan)
	if job.RunsCommand() {
		if b.template, err = command.Parse(job.JobSpec); err != nil {
			return nil, err
		}
	}
	// A job with nothing left to do has ended, and needs no shared files.
	if plan.Tasks.Left() > 0 {
		shared, err := engine.Jobs().SharedFiles(r.Name)
		if err != nil {
			return nil, err
		}
		plan.With.add(shared)
		b.sharedFootprint = policy.TaskFootprint(nil, shared, 0, block)
	}
	var after int64
	for more := true; more; {
		var tasks []model.Task
		if tasks, more, err = engine.Records().PendingTasks(ctx, job.ID, after, tasksPerRead); err != nil {
			return nil, err
		}
		for _, task := range tasks {
			b.addTask(task)
			after = task.Position
		}
		b.tape.locate(ctx)
	}
	if left := plan.Tasks.Left(); b.tasks > 0 && left > b.tasks {
		// Later epochs have not been planned yet, and will be like the first.
		plan.ToFetch.scale(float64(left) / float64(b.tasks))
	}
	plan.Unreachable = tryFiles(ctx, engine, slices.Collect(maps.Values(b.firstOnServer)))
	plan.WouldFail += plan.Tasks.Failed + int64(len(plan.Unreachable))
	plan.WouldFail = min(plan.WouldFail, plan.Tasks.Total-plan.Tasks.Done)

	rejected, err := engine.Records().Tasks(ctx, job.ID, model.TaskFailed, 0, rejectionsShown)
	for _, task := range rejected {
		plan.Rejected = append(plan.Rejected, task.Cause)
	}
	return plan, err
}

func (r *Run) describeListing(ctx context.Context, name string, plan *Plan) error {
	engine := r.site.engine
	dataset, err := engine.Datasets().Status(name)
	if err != nil {
		return err
	}
	listing, err := engine.Records().Listing(ctx, dataset.ID)
	if err != nil {
		return err
	}
	plan.Files += listing.Files
	plan.Columns = append(plan.Columns, listing.Columns...)
	sources, err := engine.Datasets().SourceSummaries(ctx, dataset.ID)
	plan.Sources = append(plan.Sources, sources...)
	return err
}

// tryFiles asks about each file, and returns the causes for those that neither their server nor a mirror has.
func tryFiles(ctx context.Context, engine *scheduler.Engine, files []model.File) []string {
	causes := make([]string, len(files))
	var trying sync.WaitGroup
	for i, file := range files {
		trying.Go(func() {
			client := engine.Datasets().Client(file.Dataset)
			var firstErr error
			for _, url := range file.Archive().URLs {
				_, err := client.Stat(ctx, url)
				if err == nil {
					return
				}
				firstErr = cmp.Or(firstErr, err)
			}
			causes[i] = firstErr.Error()
		})
	}
	trying.Wait()
	slices.Sort(causes)
	return slices.DeleteFunc(causes, func(cause string) bool { return cause == "" })
}

// A planBuilder adds pending tasks to a Plan.
type planBuilder struct {
	plan *Plan
	job  Job
	// template is nil unless the job runs a command.
	template *command.Template
	// scratch stands in for each task's scratch folder.
	scratch string
	block   model.Bytes
	// sharedFootprint is the disk taken by the files that every task needs.
	sharedFootprint model.Bytes
	// tasks counts those that have been added, and last is the latest of them.
	tasks int64
	last  model.Task
	// firstOnServer has a file for each origin.
	firstOnServer map[string]model.File
	tape          *tapeSurvey
}

func (b *planBuilder) addTask(task model.Task) {
	plan := b.plan
	b.tasks++
	toFetch := b.notInLastTask(task)
	plan.ToFetch.add(toFetch)
	b.tape.add(task, toFetch)
	var own Amount
	own.add(task.Files)
	needs := own.Bytes + plan.With.Bytes + b.job.Scratch
	footprint := policy.TaskFootprint(task.Files, nil, b.job.Scratch, b.block)
	if b.job.Stream {
		footprint = policy.StreamedFootprint(task.Files, b.job.Scratch, b.block)
		needs = footprint + plan.With.Bytes
	}
	if own.Unknown < own.Files && (plan.Largest == nil || needs > plan.LargestNeeds) {
		plan.Largest = &task
		plan.LargestNeeds = needs
	}
	for _, file := range task.Files {
		origin := file.URLs[0].Origin()
		if _, seen := b.firstOnServer[origin]; !seen && len(b.firstOnServer) < serversTried {
			b.firstOnServer[origin] = file
		}
	}
	fails := plan.Budget > 0 && policy.CheckFit(footprint+b.sharedFootprint, plan.Budget) != nil
	if fails {
		plan.TooLarge++
	}
	if len(plan.Commands) < commandsShown {
		shown, err := b.showCommand(task)
		if err != nil {
			shown = fmt.Sprintf("task %d would fail: %v", task.Number, err)
			fails = true
		}
		plan.Commands = append(plan.Commands, shown)
	}
	if fails {
		plan.WouldFail++
	}
}

// notInLastTask leaves out the files that a task shares with the one before, as in a moving window. Those are fetched once.
func (b *planBuilder) notInLastTask(task model.Task) []model.File {
	staged := map[model.FileID]bool{}
	for _, file := range b.last.Files {
		staged[file.ID] = true
	}
	b.last = task
	return slices.DeleteFunc(slices.Clone(task.Files), func(file model.File) bool { return staged[file.ID] })
}

func (b *planBuilder) showCommand(task model.Task) (string, error) {
	if b.template == nil {
		paths := make([]string, len(task.Files))
		for i, f := range task.Files {
			paths[i] = f.Path
		}
		return fmt.Sprintf("%q", paths), nil
	}
	attempt := executor.Attempt{
		Task:    task,
		Slot:    1,
		With:    map[string]string{},
		Scratch: func() (string, error) { return b.scratch, nil },
	}
	for name := range b.job.With {
		attempt.With[name] = "{" + name + "}"
	}
	run, err := b.template.Expand(attempt)
	if run.Stdout != "" {
		run.Shown += fmt.Sprintf(" > %q", strings.TrimPrefix(run.Stdout, b.job.WorkDir+"/"))
	}
	if run.Stderr != "" {
		run.Shown += fmt.Sprintf(" 2> %q", strings.TrimPrefix(run.Stderr, b.job.WorkDir+"/"))
	}
	return strings.NewReplacer(b.scratch+"/out", "{out}", b.scratch, "{scratch}").Replace(run.Shown), err
}
