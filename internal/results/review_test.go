package results_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

func TestATaskWhoseOutputIsLostRunsAgain(t *testing.T) {
	for name, job := range map[string]sluice.Job{
		"stdout":             {Shell: "cat {}", Stdout: "out/{/}"},
		"output":             {Shell: "cp {} {output}; chmod u+w {output}", Output: []string{"out/{/}"}},
		"beside an output":   {Shell: "touch {output}; cat {} >{output.}", Output: []string{"out/{/}.main"}},
		"upload":             {Shell: "cat {}", Stdout: "{out}/{/}", Upload: model.Upload{UploadTo: "out", Overwrite: true}},
		"upload of a folder": {Shell: "cat {} >{out}/{/}", Upload: model.Upload{UploadTo: "out", Overwrite: true}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 4, job)
			p.run("1 2 3 4")
			p.must(os.Remove(p.path("out/1")))
			p.must(os.Truncate(p.path("out/2"), 0))
			p.must(os.Truncate(p.path("out/3"), 1))
			p.must(os.Chtimes(p.path("out/4"), time.Time{}, time.Now().Add(time.Hour)))
			p.run("", keepDone)
			if o := p.run("1 2 3"); len(o.notices) != 1 || !strings.Contains(o.notices[0], "3 done tasks") {
				t.Errorf("the notices are %q", o.notices)
			}
			if got := p.read("out/1") + p.read("out/2") + p.read("out/3") + p.read("out/4"); got != "1\n2\n3\n4\n" {
				t.Errorf("the outputs hold %q", got)
			}
			if o := p.run(""); len(o.notices) > 0 {
				t.Errorf("with nothing lost, the notices are %q", o.notices)
			}
		})
	}
}

func TestABatchOrAFolderThatIsLostRunsAgain(t *testing.T) {
	p := newProject(t, 4, sluice.Job{Shell: "cp {} {output}", Output: []string{"out/{#}/"}, Grouping: model.Grouping{Batch: 2}})
	p.run("1 2 3 4")
	p.write("out/1/notes", "adding to a folder does no harm")
	p.must(os.Remove(p.path("out/2/3")))
	p.run("3 4")
	p.run("")
}

func TestAnOutputThatAnotherRunHasRewrittenStopsTheRun(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "echo a {/}", Stdout: "out/{/}"})
	p.run("1 2")
	p.run("1 2", func(r *sluice.Request) { r.Job.Shell = "echo {/} >>ran; echo b {/}" })
	if o := p.try(); !errors.Is(o.err, sluice.ErrOutdated) || o.ran != "" {
		t.Errorf("got %+v", o)
	}
	p.run("", keepDone)
	p.run("1 2", fresh)
}

func TestChangedCodeStopsARunThatHasResults(t *testing.T) {
	for name, tc := range map[string]struct {
		job  sluice.Job
		file string
	}{
		"a program":     {sluice.Job{Shell: "./tool {}"}, "tool"},
		"a script":      {sluice.Job{Shell: "sh tool {}"}, "tool"},
		"a dependency":  {sluice.Job{Shell: "true", Depends: []string{"lib"}}, "lib/settings"},
		"a shared file": {sluice.Job{Shell: "cat {ref}", With: map[string]string{"ref": "tool"}}, "tool"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 3, tc.job)
			p.write(tc.file, "#!/bin/sh\n")
			p.run("1", first(1))

			p.write(tc.file, "#!/bin/sh\n: 2\n")
			for range 2 {
				o := p.try()
				if !errors.Is(o.err, sluice.ErrOutdated) || !errors.Is(o.err, model.ErrConflict) || o.ran != "" {
					t.Fatalf("got %+v", o)
				}
				if named, _, _ := strings.Cut(tc.file, "/"); !strings.Contains(o.err.Error(), named) {
					t.Errorf("%q does not name %s", o.err, named)
				}
			}
			p.run("2", first(2), keepDone)
			p.run("3")

			p.write(tc.file, "#!/bin/sh\n: three\n")
			p.run("1 2 3", fresh)
		})
	}
}

func TestSharedFilesThatPassBetweenRunsHaveNotChanged(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "cat {ref}", With: map[string]string{"ref": "ref"}})
	p.write("ref", "reference")
	another := func(r *sluice.Request) { r.Job.Shell += "; true" }
	p.run("1", first(1))
	p.run("1", first(1), another)
	p.run("2")
	p.run("2", another)
}

func TestCodeMayChangeWhileThereAreNoResults(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "./tool {}", Stdout: "out/{/}"})
	p.write("tool", "#!/bin/sh\nfalse\n")
	if o := p.try(); !errors.Is(o.err, sluice.ErrTasksFailed) {
		t.Fatalf("got %+v", o)
	}
	p.write("tool", "#!/bin/sh\ntrue\n")
	p.run("1 2")

	// Writing the same code again is no change.
	p.write("tool", "#!/bin/sh\ntrue\n")
	p.run("")

	p.write("tool", "#!/bin/sh\necho\n")
	p.must(os.RemoveAll(p.path("out")))
	p.run("1 2")
}

func TestCodeThatChangesDuringARunFailsIt(t *testing.T) {
	p := newProject(t, 1, sluice.Job{Shell: "sh tool; echo : >>tool"})
	p.write("tool", ":\n")
	if o := p.try(); !errors.Is(o.err, sluice.ErrOutdated) {
		t.Errorf("got %+v", o)
	}
}

func TestADryRunReviewsWithoutChangingAnything(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "sh tool", Stdout: "out/{/}", JobLog: "log"})
	p.write("tool", "echo\n")
	p.run("1 2")
	p.must(os.Rename(p.path("out/1"), p.path("aside")))
	options := sluice.Options{Dir: p.path(".sluice")}
	plan, err := sluice.DryRun(t.Context(), options, p.request)
	if err != nil || plan.Tasks.Left() != 1 || len(plan.Notices) != 1 {
		t.Errorf("got %+v, %v", plan, err)
	}
	p.write("tool", "echo other\n")
	if _, err := sluice.DryRun(t.Context(), options, p.request); !errors.Is(err, sluice.ErrOutdated) {
		t.Errorf("after a change of code, got %v", err)
	}
	p.write("tool", "echo\n")
	p.must(os.Rename(p.path("aside"), p.path("out/1")))
	p.run("")
	if lines := strings.Count(p.read("log"), "\n"); lines != 3 {
		t.Errorf("the job log has %d lines", lines)
	}
}

func TestTwoTasksCannotWriteOneFileBesideTheirOutputs(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "touch {output}; cat {} >{output//}/log", Output: []string{"out/{/}"}})
	p.run("1", first(1))
	o := p.try()
	if _, err := os.Stat(p.path("out/2")); !errors.Is(o.err, sluice.ErrTasksFailed) || err == nil || p.read("out/log") != "1\n" {
		t.Errorf("got %+v, and the file holds %q", o, p.read("out/log"))
	}
}
