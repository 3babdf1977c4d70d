package results_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

func TestJobLog(t *testing.T) {
	p := newProject(t, 3, sluice.Job{Shell: "cat {}\ncase {/} in 2) exit 3;; 3) kill $$;; esac", JobLog: "logs/job", Retries: 1})
	p.run("1", first(1))
	p.try()
	var rows []string
	for line := range strings.Lines(p.read("logs/job")) {
		cells := strings.Split(line, "\t")
		if len(cells) != 9 {
			t.Fatalf("a line has %d cells: %q", len(cells), line)
		}
		rows = append(rows, strings.Join([]string{cells[0], cells[1], cells[4], cells[5], cells[6], cells[7]}, ","))
	}
	if got := sorted(strings.Join(rows, " ")); got != "1,:,2,2,0,0 2,:,2,2,3,0 3,:,2,2,0,15 Seq,Host,Send,Receive,Exitval,Signal" {
		t.Errorf("the log has %s", got)
	}
	p.run("1", first(1), fresh)
	if lines := strings.Count(p.read("logs/job"), "\n"); lines != 2 {
		t.Errorf("after a fresh start the log has %d lines", lines)
	}
}

func TestReport(t *testing.T) {
	p := newProject(t, 1, sluice.Job{
		Shell: "cat {} {ref} >{output}", Output: []string{"out/{/}.txt"}, With: map[string]string{"ref": "ref"},
		Depends: []string{"ref"}, HashInputs: true,
	})
	p.write("ref", "1\n")
	p.run("1")
	dir, err := sluice.OpenDirectory(t.Context(), p.path(".sluice"))
	p.must(err)
	defer dir.Close()
	report, err := dir.Report(t.Context(), sluice.RunID(p.resolved()))
	p.must(err)

	const digest = "sha256:4355a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865"
	hasCode := slices.ContainsFunc(report.Code, func(d model.Dependency) bool { return d.Name == "ref" && d.Version == digest })
	if !hasCode || !slices.Equal(report.Versions, []string{sluice.Version()}) || len(report.With["ref"]) != 1 || report.Counts.Done != 1 {
		t.Errorf("got %+v", report)
	}
	tasks := 0
	for task, err := range report.Tasks {
		p.must(err)
		tasks++
		inputs := []sluice.ReportedFile{{URL: model.URL("file://" + p.path("in/1")), Size: 2, Digest: digest}}
		outputs := []sluice.ReportedFile{{Path: "out/1.txt", Size: 4}}
		if !slices.Equal(task.Inputs, inputs) || !slices.Equal(task.Outputs, outputs) || task.PeakMemory == 0 || task.Host == "" {
			t.Errorf("got %+v with %+v", task, task.Execution)
		}
	}
	if tasks != 1 {
		t.Errorf("the report has %d tasks", tasks)
	}
}
