package sluice

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A Plan shows only this many commands and causes.
const (
	commandsShown   = 5
	rejectionsShown = 20
)

// A Plan says what a request would do.
type Plan struct {
	// Origins says what was found in each source and list.
	Origins []catalog.Origin
	// Columns has the names of the lists' columns.
	Columns []string
	// Files counts the distinct files.
	Files int64
	// Tasks counts as failed those that were rejected while planning.
	Tasks model.TaskCounts
	// Rejected has the causes of the first of those.
	Rejected []string

	// ToFetch sums the files of the tasks that are left to run.
	ToFetch Amount
	// With sums the files that every task needs.
	With   Amount
	Budget model.Bytes
	// Largest is the task that needs the most space, or nil if no size is known.
	Largest *model.Task
	// LargestNeeds is that space: its files, the shared files and its scratch.
	LargestNeeds model.Bytes
	// TooLarge counts the tasks that can never fit in the budget.
	TooLarge int64
	// WouldFail counts the tasks that are sure to fail, the rejected and the too large among them.
	WouldFail int64

	// Commands shows the first tasks. Files appear by their names, as they have no place yet.
	Commands []string
}

// An Amount is the size of some files, as far as it is known.
type Amount struct {
	Bytes model.Bytes
	Files int64
	// Unknown counts the files whose size is not known, and so not in Bytes.
	Unknown int64
}

func (a *Amount) add(files []model.File) {
	for _, f := range files {
		a.Files++
		if f.Size < 0 {
			a.Unknown++
		} else {
			a.Bytes += f.Size
		}
	}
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
	// shared is the disk that a task needs besides that of its own files.
	shared model.Bytes
}

func (b *planBuilder) addShared(files []model.File) {
	b.plan.With.add(files)
	b.shared = b.footprint(files) + b.job.Scratch.RoundUp(b.block)
}

func (b *planBuilder) footprint(files []model.File) (total model.Bytes) {
	for _, f := range files {
		total += policy.Footprint(max(0, f.Size), b.block)
	}
	return total
}

func (b *planBuilder) addTask(task model.Task) {
	plan := b.plan
	plan.ToFetch.add(task.Files)
	var own Amount
	own.add(task.Files)
	needs := own.Bytes + plan.With.Bytes + b.job.Scratch
	if own.Unknown < own.Files && (plan.Largest == nil || needs > plan.LargestNeeds) {
		plan.Largest = &task
		plan.LargestNeeds = needs
	}
	fails := b.footprint(task.Files)+b.shared > plan.Budget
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
	return strings.NewReplacer(b.scratch+"/out", "{out}", b.scratch, "{scratch}").Replace(run.Shown), err
}
