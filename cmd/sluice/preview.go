package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A preview sums up the tasks that a rehearsal leaves to do.
type preview struct {
	*rehearsal
	spec          model.JobSpec
	budget, block model.Bytes
	// shared is the disk that a task needs besides its own files.
	shared model.Bytes

	total, with amount
	largest     model.Bytes // with all else that it needs room for
	largestName string
	tooLarge    int64
	doomed      int64
	commands    []string
}

func newPreview(h *rehearsal, spec model.JobSpec, budget, block model.Bytes) *preview {
	p := &preview{rehearsal: h, spec: spec, budget: budget, block: block}
	p.with.add(h.withFiles...)
	p.shared = p.footprint(h.withFiles) + spec.Scratch.RoundUp(block)
	return p
}

func (p *preview) footprint(files []model.File) (total model.Bytes) {
	for _, f := range files {
		total += policy.Footprint(max(0, f.Size), p.block)
	}
	return total
}

func (p *preview) note(task model.Task) {
	var own amount
	own.add(task.Files...)
	p.total.add(task.Files...)
	room := own.bytes + p.with.bytes + p.spec.Scratch
	if own.unknown < own.files && (room > p.largest || p.largestName == "") {
		p.largest, p.largestName = room, fmt.Sprintf("task %d, %q", task.Number, task.Files[0].Name())
	}
	fails := p.footprint(task.Files)+p.shared > p.budget
	if fails {
		p.tooLarge++
	}
	if len(p.commands) < commandsShown {
		shown, err := p.command(task)
		if err != nil {
			shown, fails = fmt.Sprintf("task %d would fail: %v", task.Number, err), true
		}
		p.commands = append(p.commands, shown)
	}
	if fails {
		p.doomed++
	}
}

// command shows files by their names, as they have no place yet.
func (p *preview) command(task model.Task) (string, error) {
	if p.template == nil {
		names := make([]string, len(task.Files))
		for i, f := range task.Files {
			names[i] = f.Path
		}
		return fmt.Sprintf("%q", names), nil
	}
	a := executor.Attempt{Task: task, Slot: 1, With: map[string]string{}, Scratch: func() (string, error) { return p.dir, nil }}
	for name := range p.spec.With {
		a.With[name] = "{" + name + "}"
	}
	run, err := p.template.Expand(a)
	if run.Stdout != "" {
		run.Shown += fmt.Sprintf(" > %q", strings.TrimPrefix(run.Stdout, p.spec.WorkDir+"/"))
	}
	return strings.NewReplacer(p.dir+"/out", "{out}", p.dir, "{scratch}").Replace(run.Shown), err
}

// An amount is the size of some files, as far as it is known.
type amount struct {
	bytes          model.Bytes
	files, unknown int64
}

func (a *amount) add(files ...model.File) {
	for _, f := range files {
		if a.files++; f.Size < 0 {
			a.unknown++
		} else {
			a.bytes += f.Size
		}
	}
}

func (a amount) String() string {
	switch a.unknown {
	case 0:
		return a.bytes.String()
	case a.files:
		return "not known until the files are fetched"
	}
	return fmt.Sprintf("%v, and %s of unknown size", a.bytes, plural(a.unknown, "file"))
}

func (p *preview) write(to *strings.Builder, rejected []model.TaskRecord) {
	say := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(to, "%-10s%s\n", label, line)
			label = ""
		}
	}
	repeats := -p.files
	for _, o := range p.origins {
		repeats += o.Files
		found := plural(o.Files, "file") + counted(o.Filtered, "left out") + counted(o.Rejected, "rejected")
		if o.Format == "" {
			say("source", o.Name+": "+found)
		} else {
			say("list", o.Name+": "+o.Format+", "+found)
		}
	}
	if p.columns != nil {
		say("columns", strings.Trim(fmt.Sprintf("%q", p.columns), "[]"))
	}
	say("files", humanize.Comma(p.files)+counted(repeats, "listed more than once"))
	say("tasks", humanize.Comma(p.counts.Left())+" to run"+counted(p.counts.Done, "done already")+counted(p.counts.Failed, "rejected"))
	say("size", p.total.String())
	if p.with.files > 0 {
		say("with", plural(p.with.files, "file")+" for every task: "+p.with.String())
	}
	if p.largestName == "" {
		say("budget", p.budget.String())
	} else {
		say("budget", fmt.Sprintf("%v, of which the largest task needs %v (%s)%s", p.budget, p.largest, p.largestName, counted(p.tooLarge, "can never fit")))
	}
	var causes []string
	for _, task := range rejected {
		causes = append(causes, task.Cause)
	}
	if more := p.counts.Failed - int64(len(rejected)); more > 0 {
		causes = append(causes, "and "+humanize.Comma(more)+" more")
	}
	say("rejected", causes...)
	say("first", p.commands...)
}

// counted is a clause to add to a list of counts, or nothing for a count of zero.
func counted(n int64, what string) string {
	if n <= 0 {
		return ""
	}
	return ", " + humanize.Comma(n) + " " + what
}
