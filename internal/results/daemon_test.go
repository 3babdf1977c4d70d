package results_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestADaemonReviewsAJobWhenItRestarts(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	for _, name := range []string{"a", "b", "c"} {
		s.Write("in/"+name, name)
	}
	// The last task waits, until the script is changed.
	s.Write("tool", `[ "${1##*/}" != c ] || sleep 600; cat "$1" >"$2"`)
	s.Admin.NewDataset("in", s.Path("in"))
	s.Admin.NewJob("job", "in", fmt.Sprintf(`"workdir": %q, "command": ["sh", "tool", "{}", "{output}"],
		"output": ["out/{/}"], "stderr": "logs/{/}", "joblog": "joblog"`, s.Dir))
	s.Admin.AwaitJob("job", "has done two tasks", func(j api.Job) bool { return j.Tasks.Done == 2 })
	s.Admin.Send(http.StatusOK, "GET /jobs/job/tasks", "", `"exit_code":0`, `"duration_seconds":`, `"path":"out/a"`)
	s.Stop()

	s.Write("tool", `cat "$1" >"$2"`)
	if err := os.Remove(s.Path("out/a")); err != nil {
		t.Fatal(err)
	}
	s.Start()
	if job := s.Admin.AwaitEnd("job", model.JobFailed); !strings.Contains(job.Reason, `"tool" has changed`) {
		t.Errorf("the job has failed because %s", job.Reason)
	}
	s.Admin.Send(http.StatusOK, "POST /jobs/job/retry", "")
	job := s.Admin.AwaitEnd("job", model.JobDone)
	if got := s.Read("out/a") + s.Read("out/b") + s.Read("out/c"); got != "abc" || job.Tasks.Done != 3 {
		t.Errorf("%d tasks are done, and the outputs hold %q", job.Tasks.Done, got)
	}
}
