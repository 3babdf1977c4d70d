package policy_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

var update = flag.Bool("update", false, "rewrite the decisions in testdata/*.txt")

// TestScripts plays each file in testdata. A line at the margin is a comment or an event, and
// the indented lines after it are the policy's answer. After a change, run with -update and read the diff.
//
//	site BUDGET SLOTS        comes first; a block is 1 byte, so a file of 99 takes 100
//	job SIZE HOSTS           a job with a task for each letter of HOSTS, which names the host of its file
//	arrive HOST              the host sends all that is on order, and what is ordered as a result
//	down HOST, back HOST     its fetches give up; it is worth trying again
//	wrote TASK BYTES         a running task is measured
//	finish TASK...           tasks succeed
//	wait DURATION            time passes
//	status                   shows the space in use, and why the job waits
//
// Deletions, commits and preemptions end at once. Task N has file N.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the policy now answers:\n%s", got)
			}
		})
	}
}

type player struct {
	*policy.Site
	t       *testing.T
	now     time.Time
	onOrder []*model.File
	out     strings.Builder
}

func play(t *testing.T, script string) string {
	t.Helper()
	p := &player{t: t, now: time.Unix(1e9, 0)}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "\t") {
			continue
		}
		p.out.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			p.event(words[0], words[1:])
			p.settle()
		}
	}
	return p.out.String()
}

func (p *player) number(word string) int64 {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

func (p *player) task(word string) model.TaskID { return model.TaskID{Job: 1, Number: p.number(word)} }

func (p *player) event(name string, args []string) {
	switch name {
	case "site":
		p.Site = policy.New(model.Bytes(p.number(args[0])), 1, int(p.number(args[1])))
	case "job":
		p.addJob(model.Bytes(p.number(args[0])), args[1])
	case "arrive":
		p.answer(args[0], func(f *model.File) { p.Fetched(f.ID, f.Size) })
	case "down":
		p.answer(args[0], func(f *model.File) { p.Unreachable(f.ID, false) })
	case "back":
		p.Reachable("ftp://" + args[0])
	case "wrote":
		p.Wrote(p.task(args[0]), model.Bytes(p.number(args[1])))
	case "finish":
		for _, word := range args {
			p.Finished(p.task(word), "", p.now)
		}
	case "wait":
		d, err := time.ParseDuration(args[0])
		if err != nil {
			p.t.Fatal(err)
		}
		p.now = p.now.Add(d)
	case "status":
		site, job := p.View(), p.ViewJob(1)
		fmt.Fprintf(&p.out, "\tused %d, peak %d; %d running, %d parked: %q\n", site.Used, site.Peak, job.Running, job.Parked, job.Waits)
	default:
		p.t.Fatalf("there is no event %q", name)
	}
}

func (p *player) addJob(size model.Bytes, hosts string) {
	p.AddDataset(policy.Dataset{ID: 1})
	p.Tune(1, model.Limits{Lower: p.View().Budget, Upper: p.View().Budget})
	p.AddJob(policy.Job{ID: 1, Datasets: []model.DatasetID{1}, Pooled: true})
	for i, host := range hosts {
		n := int64(i + 1)
		file := model.File{ID: model.FileID(n), Dataset: 1, Size: size, URLs: []model.URL{model.URL("ftp://" + string(host))}}
		p.Enqueue(model.Task{TaskID: model.TaskID{Job: 1, Number: n}, Position: n, Files: []model.File{file}})
	}
	p.AllLoaded(1, true)
}

// answer ends a host's fetches one by one, oldest first, until none is on order.
func (p *player) answer(host string, end func(*model.File)) {
	for {
		i := slices.IndexFunc(p.onOrder, func(f *model.File) bool { return f.URLs[0].Origin() == "ftp://"+host })
		if i < 0 {
			return
		}
		f := p.onOrder[i]
		p.onOrder = slices.Delete(p.onOrder, i, i+1)
		end(f)
		p.settle()
	}
}

func (p *player) settle() {
	for plan := p.Step(p.now); len(plan) > 0; plan = p.Step(p.now) {
		for _, d := range plan {
			p.print(d)
			switch d.Action {
			case policy.Fetch:
				p.onOrder = append(p.onOrder, d.File)
			case policy.Discard:
				p.onOrder = slices.DeleteFunc(p.onOrder, func(f *model.File) bool { return f.ID == d.File.ID })
				p.Removed(d.File.ID)
			case policy.Commit:
				p.Committed(d.Task.TaskID)
			case policy.Preempt:
				p.Returned(d.Task.TaskID, time.Time{})
			default:
			}
		}
	}
}

func (p *player) print(d policy.Decision) {
	switch {
	case d.File != nil:
		fmt.Fprintf(&p.out, "\t%v file %d: %s\n", d.Action, d.File.ID, d.Why)
	case d.Cause != "":
		fmt.Fprintf(&p.out, "\t%v task %d as failed: %s\n", d.Action, d.Task.Number, d.Cause)
	default:
		fmt.Fprintf(&p.out, "\t%v task %d: %s\n", d.Action, d.Task.Number, d.Why)
	}
}
