package node_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
)

// forEachFetcher runs a test with the nodes fetching for themselves, and with the site fetching for them.
func forEachFetcher(t *testing.T, test func(*testing.T, model.Fetcher)) {
	t.Parallel()
	for _, fetcher := range []model.Fetcher{model.FetchOnWorkers, model.FetchOnSite} {
		t.Run(string(fetcher), func(t *testing.T) {
			t.Parallel()
			test(t, fetcher)
		})
	}
}

func TestAllThatATaskLeavesComesBackFromANodeThatSharesNothing(t *testing.T) {
	forEachFetcher(t, func(t *testing.T, fetcher model.Fetcher) {
		const files = 12
		a := newArchive(t, files, 100_000)
		a.write(t, "reference", "shared\n")
		s := newSite(t, a.serve(), `./reduce {} {ref} {output} {/}`)
		s.write("reduce", `#!/bin/sh
head -n 1 "$1"; echo "log of $4" >&2
cp "$1" "$3"; cat "$2" >"$3.index"
echo beside >"$1.png"
mkdir -p notes; echo "$4" >"notes/$4"
[ "$4" != f003 ] || seq 100000`)
		job := &s.request.Job
		job.FetchOn = fetcher
		job.With = map[string]string{"ref": a.URL + "/reference"}
		job.Output = []string{"out/{/}.copy"}
		job.Stderr = "logs/{/}"
		job.HashInputs = true
		s.start()
		s.finish(s.startNode("n1", isolated), s.startNode("n2", isolated))

		if lines := strings.Count(s.stdout.String(), "\n"); lines != files+100_000 {
			t.Errorf("%d lines were printed", lines)
		}
		for i := range files {
			name := fileName(i)
			for path, want := range map[string]string{
				"out/" + name + ".copy":         name + "\n" + strings.Repeat("x", 100_000),
				"out/" + name + ".copy.index":   "shared\n",
				"logs/" + name:                  "log of " + name + "\n",
				"notes/" + name:                 name + "\n",
				".sluice/kept/" + name + ".png": "beside\n",
			} {
				if got := s.read(path); got != want {
					t.Errorf("%s has %.40q, want %.40q", path, got, want)
				}
			}
		}
		for task, err := range s.run.Tasks(t.Context(), model.TaskDone) {
			must(t, err)
			if len(task.Outputs) != 2 || task.Inputs[0].Digest == "" || !strings.HasPrefix(task.Host, "n") {
				t.Errorf("the record of task %d is %+v", task.Number, task.Execution)
			}
		}
		if got := a.fetched("/reference"); got > 2 {
			t.Errorf("the shared file was fetched %d times by two nodes", got)
		}
		status := s.status()
		if fetched := status.Datasets[0].Fetched; fetched < files*100_000 {
			t.Errorf("only %v counts as fetched", fetched)
		}
		if staged := status.Peak > 100_000; staged != (fetcher == model.FetchOnSite) || status.Jobs[0].Kept != files {
			t.Errorf("the site has held %v, and kept %d files", status.Peak, status.Jobs[0].Kept)
		}
	})
}

func TestGroupsAndDirectoriesKeepTheirLayoutOnANode(t *testing.T) {
	forEachFetcher(t, func(t *testing.T, fetcher model.Fetcher) {
		a := newArchive(t, 0, 0)
		for _, name := range []string{"a.zarr/0/1", "a.zarr/meta", "b.zarr/0/1", "b.zarr/meta"} {
			a.write(t, "data/"+name, name+"\n")
		}
		a.write(t, "index/one", "one\n")
		a.write(t, "index/deep/two", "two\n")
		s := newSite(t, a.serve()+"*.zarr", `cat {}/0/1 {}/meta {index}/one {index}/deep/two; echo {url}`)
		s.request.Dataset.Dirs = true
		s.request.Job.FetchOn = fetcher
		s.request.Job.With = map[string]string{"index": a.URL + "/index/"}
		s.request.Job.Stdout = "{/}.txt"
		s.start()
		s.finish(s.startNode("n1", nil))
		if got, want := s.read("b.zarr.txt"), "b.zarr/0/1\nb.zarr/meta\none\ntwo\n"+a.URL+"/data/b.zarr/\n"; got != want {
			t.Errorf("the output is %q, want %q", got, want)
		}
	})
}

func TestOutputsAreUploadedOnceAndClashesAreFound(t *testing.T) {
	forEachFetcher(t, func(t *testing.T, fetcher model.Fetcher) {
		const files = 6
		destination := testbed.Nginx(t, "dav_methods PUT DELETE MKCOL MOVE; create_full_put_path on;")
		must(t, os.Chmod(destination.Dir, 0o777))
		s := newSite(t, newArchive(t, files, 10).serve(), `head -n 1 {} >{out}/{/}; [ {/} != f004 ] && [ {/} != f005 ] || echo >{out}/same`)
		s.request.Job.FetchOn = fetcher
		s.request.Job.UploadTo = destination.URL
		s.start()
		s.startNode("n1", isolated)
		s.startNode("n2", isolated)
		if err := s.wait(); !errors.Is(err, sluice.ErrTasksFailed) || s.run.Status().Tasks.Failed != 1 {
			t.Fatalf("the job has ended with %v", err)
		}
		for task, err := range s.run.Tasks(t.Context(), model.TaskFailed) {
			must(t, err)
			apitest.MustContain(t, task.Cause, "has written the same name")
		}
		var uploaded string
		for i := range files {
			text, _ := os.ReadFile(filepath.Join(destination.Dir, fileName(i)))
			uploaded += string(text)
		}
		wantEachOnce(t, "the destination", uploaded, files)
	})
}

func TestAFailedTaskLeavesItsLogAndNoOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 1, 10).serve(), `echo half >{output}; echo broken >&2; echo >>"$HERE/starts"; exit 3`)
	s.request.Job.Output = []string{"result"}
	s.request.Job.Stderr = "log"
	s.request.Job.Retries = 1
	s.start()
	w := s.startNode("n1", isolated)
	if err := s.wait(); !errors.Is(err, sluice.ErrTasksFailed) || !errors.Is(w.wait(), node.ErrIncomplete) {
		t.Fatalf("the job has ended with %v, and the node with %v", err, w.err)
	}
	for task, err := range s.run.Tasks(t.Context(), model.TaskFailed) {
		must(t, err)
		apitest.MustContain(t, task.Cause, "exit status 3")
	}
	if s.read("log") != "broken\n" || s.read("result") != "" || s.read("starts") != "\n\n" {
		t.Errorf("after %d tries the log is %q, and the output %q", len(s.read("starts")), s.read("log"), s.read("result"))
	}
}

func TestTwoTasksCannotSilentlyWriteOneFileOfTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 2, 10).serve(), `head -n 1 {} >>all.txt`).start()
	s.startNode("n1", isolated)
	if err := s.wait(); !errors.Is(err, sluice.ErrTasksFailed) {
		t.Fatalf("the job has ended with %v", err)
	}
	for task, err := range s.run.Tasks(t.Context(), model.TaskFailed) {
		must(t, err)
		apitest.MustContain(t, task.Cause, `has written "all.txt" too`)
	}
}

func TestANodeCannotWriteOverTheSitesOwnFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 1, 10).serve(), `mkdir .sluice; cp {} .sluice/sluice.token`).start()
	before := s.read(".sluice/sluice.token")
	s.startNode("n1", isolated)
	if err := s.wait(); !errors.Is(err, sluice.ErrTasksFailed) || s.read(".sluice/sluice.token") != before {
		t.Fatalf("the job has ended with %v, and the admin's token is %q", err, s.read(".sluice/sluice.token"))
	}
}

func TestTasksThatShareFilesGoToTheNodeThatHasThem(t *testing.T) {
	t.Parallel()
	const files = 150
	a := newArchive(t, files, 10)
	s := newSite(t, a.serve(), `true`)
	s.request.Job.Window = "4"
	s.start()
	testbed.Await(t, "the tasks are planned", func() bool { return s.run.Status().Tasks.Total == files-3 })
	s.finish(s.startNode("n1", nil), s.startNode("n2", nil), s.startNode("n3", nil))
	// Dealt out in turn, nearly every file would go to all three nodes. The bound is loose, because tasks rightly
	// move when a busy machine slows one node. The dispatcher's own tests hold a close one, on a virtual clock.
	if got := a.fetched("/data/"); got > files*5/2 {
		t.Errorf("%d files took %d fetches", files, got)
	}
}

func TestTasksMoveFromAStuckNodeToAnIdleOne(t *testing.T) {
	t.Parallel()
	const files = 10
	s := newSite(t, newArchive(t, files, 10).serve(), `[ $NODE = fast ] || until [ -e go ]; do sleep 0.02; done; head -n 1 {}`).start()
	slow := s.startNode("slow", nil)
	s.awaitNode("slow", "has tasks waiting", func(n model.NodeStatus) bool { return n.Running == 1 && n.Waiting > 1 })
	fast := s.startNode("fast", nil)
	s.awaitNode("fast", "has done all the others", func(n model.NodeStatus) bool { return n.Done == files-1 })
	s.write("go", "")
	s.finish(slow, fast)
	wantEachOnce(t, "the output", s.stdout.String(), files)
}

func TestAPausedJobStartsNoTaskThatANodeHasLeased(t *testing.T) {
	t.Parallel()
	const files = 8
	s := newSite(t, newArchive(t, files, 10).serve(), gated).start()
	w := s.startNode("n1", nil)
	s.awaitNode("n1", "has tasks waiting", func(n model.NodeStatus) bool { return n.Running == 1 && n.Waiting > 1 && n.Stock > 0 })
	engine := s.endpoint.Site().Engine()
	must(t, engine.Jobs().Pause(t.Context(), "job"))
	before := s.awaitNode("n1", "holds only its running task", func(n model.NodeStatus) bool { return n.Waiting == 0 })
	s.awaitNode("n1", "has let go of the others' files", func(n model.NodeStatus) bool { return n.Stock < before.Stock })
	s.write("go", "")
	s.awaitNode("n1", "is idle", func(n model.NodeStatus) bool { return n.Done == 1 && n.Running == 0 })
	if got := s.read("starts"); len(strings.Fields(got)) != 1 {
		t.Errorf("%q have started", got)
	}
	must(t, engine.Jobs().Resume(t.Context(), "job"))
	s.finish(w)
	wantEachOnce(t, "the output", s.stdout.String(), files)
}

func TestTheBudgetOfANodeHolds(t *testing.T) {
	t.Parallel()
	const budget = 500_000
	s := newSite(t, newArchive(t, 20, 100_000).serve(), `test -s {}; { du -sk "$NODES"/*/staging-* || true; } | cut -f 1`)
	s.request.Job.NodeBudget = budget
	s.start()
	s.finish(s.startNode("n1", func(o *node.Options) { o.Output.Env = append(o.Output.Env, "NODES="+s.nodeDir) }))
	for line := range strings.Lines(s.stdout.String()) {
		var kibibytes int
		if _, err := fmt.Sscan(line, &kibibytes); err != nil || kibibytes < 90 || kibibytes<<10 > budget {
			t.Errorf("a task saw %.20q KiB staged", line)
		}
	}
}
