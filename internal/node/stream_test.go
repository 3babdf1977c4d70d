package node_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/model"
)

func TestANodeStreamsFilesThatAreLargerThanItsBudget(t *testing.T) {
	if !pipefeed.Supported {
		t.Skip("this system cannot stream")
	}
	t.Parallel()
	const files, size = 3, 4_000_000
	s := newSite(t, newArchive(t, files, size).serve(), `test -p {} && tr -s x < {}`)
	job := &s.request.Job
	job.Stream = true
	job.FetchOn = model.FetchOnWorkers
	job.NodeBudget = 1e6
	job.Stdout = "out/{/}"
	job.HashInputs = true
	s.start()
	s.finish(s.startNode("n1", isolated))
	for task, err := range s.run.Tasks(t.Context(), model.TaskDone) {
		must(t, err)
		name, input := task.Files[0].Name(), task.Input(task.Task, 0)
		if got := s.read("out/" + name); got != name+"\nx" || int(input.Size) != len(name)+1+size {
			t.Errorf("%s gave %.40q, from %d bytes", name, got, input.Size)
		}
		if !strings.HasPrefix(string(input.Digest), "sha256") {
			t.Errorf("the digest of %s is %q", name, input.Digest)
		}
	}
}
