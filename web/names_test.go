package web_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestAccountsHaveNamesOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback+"  datasets: ['survey-*']\n")
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	absent := bob.Send(404, "GET /jobs/train", "") + bob.Send(404, "GET /jobs/ann:train", "")
	ann.NewDataset("survey-dr3", apitest.Source(t, 1, 2))
	ann.NewJob("train", "survey-dr3", `"lease": true`)
	if present := bob.Send(404, "GET /jobs/train", "") + bob.Send(404, "GET /jobs/ann:train", ""); present != absent {
		t.Errorf("Bob can tell that Ann has a job: %s, and before it %s", present, absent)
	}
	bob.Refused(422, "datasets", "POST /jobs", `{"name": "train", "datasets": ["survey-dr3"], "lease": true}`)
	bob.Refused(422, "name", "POST /datasets", `{"name": "ann:x"}`)
	s.Admin.Refused(422, "name", "POST /datasets", `{"name": "ann:x"}`)
	s.Admin.Send(200, "GET /jobs/train", "", `"name":"train"`, `"owner":"ann"`)

	s.Admin.NewDataset("survey-dr3", apitest.Source(t, 2, 2))
	bob.NewJob("train", "survey-dr3", `"lease": true`)
	ann.NewJob("on-the-sites", "_site:survey-dr3", `"lease": true`)
	s.Stop()
	s.Start()
	ann, bob = s.As(ann.Token), s.As(bob.Token)
	planned := func(total int64) func(api.Job) bool {
		return func(j api.Job) bool { return !j.Planning && j.Tasks.Total == total }
	}
	ann.AwaitJob("train", "reads her own dataset", planned(1))
	ann.AwaitJob("on-the-sites", "reads the site's", planned(2))
	bob.AwaitJob("train", "reads the site's", planned(2))

	s.Admin.Send(409, "POST /jobs/train/cancel", "", "ann:train")
	worker := s.Grant(api.Worker, "bob:train")
	worker.Send(200, "GET /me", "", `"job":"train"`)
	worker.TakeLease("train", 0)
	worker.Send(403, "GET /jobs/ann:train", "")
	s.Admin.Send(200, "POST /jobs/ann%3Atrain/cancel", "", `"name":"ann:train"`)
	bob.Send(200, "GET /jobs/train", "", `"state":"running"`)
	metrics := apitest.Exchange(t, "GET", s.URL+"/metrics", "", "Authorization", "Bearer "+s.Admin.Token)
	apitest.MustContain(t, metrics.Body, `sluice_job_state{account="ann",name="train",state="cancelled"} 1`)
}

func TestEveryNameInAReplyLeadsBackToTheSameThing(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "authors: {datasets: [a, b, 'ann/*', 'bob/b', 'bob/c']}")
	owners := []*apitest.Caller{s.Admin, s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob"), s.Grant(api.Author, "cy")}
	random := rand.New(rand.NewPCG(1, 2))
	for _, owner := range owners {
		for name := range strings.FieldsSeq("a b c d e") {
			if random.IntN(2) == 0 {
				owner.Send(201, "POST /datasets", fmt.Sprintf(`{"name": %q}`, name))
				owner.NewJob(name, name, `"lease": true`)
			}
		}
	}
	qualified := 0
	for _, caller := range append(owners, s.Grant(api.Viewer, "bob")) {
		site := apitest.Decode[api.Site](t, caller.Send(200, "GET /site", ""))
		for _, d := range site.Datasets {
			caller.Send(200, "GET /datasets/"+d.Name, "", fmt.Sprintf(`{"id":%d,"name":%q`, d.ID, d.Name))
			qualified += strings.Count(d.Name, ":")
		}
		for _, j := range site.Jobs {
			caller.Send(200, "GET /jobs/"+j.Name, "", fmt.Sprintf(`{"id":%d,"name":%q`, j.ID, j.Name))
			if d := apitest.Decode[model.DatasetStatus](t, caller.Send(200, "GET /datasets/"+j.Datasets[0], "")); d.Owner != j.Owner {
				t.Errorf("job %s of %q leads to a dataset of %q", j.Name, j.Owner, d.Owner)
			}
		}
	}
	if qualified == 0 {
		t.Error("no two names were alike")
	}
}
