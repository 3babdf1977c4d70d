package dashboard_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestAPipelineOnBatchNodesSaysWhatItWaitsForAndKeepsItsResult(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	cluster := testbed.Slurm(t, testbed.ClusterOptions{})
	s, b := newSite(t, "100MB", 4, cluster.Env...), newBrowser(t)
	app, err := filepath.Abs("../../../configs/gates/count-samps.xml")
	check(t, err)
	var values []byte
	for i := range 300 {
		values = fmt.Appendln(values, i)
	}
	s.addDataset("values", testbed.WriteFile(t, filepath.Join(t.TempDir(), "all"), values, 0o644))
	pipeline := &model.Pipeline{App: app, Settings: map[string]string{"top": "300", "summary": "1000", "sources": "1"}}

	cluster.Run(t, "scontrol", "update", "partition=main", "state=down")
	s.run("values", model.JobSpec{Name: "frequent", Pipeline: pipeline, Cluster: model.Cluster{On: model.Slurm}, WorkDir: s.dir})
	s.signIn(b, s.token, "/jobs/frequent/pipeline")
	b.sees(".verdict", "Waiting")
	b.inspect("pipeline-waiting")
	cluster.Run(t, "scontrol", "update", "partition=main", "state=up")
	s.awaitState("frequent", model.JobDone)
	before, err := s.Pipeline(t.Context(), "frequent")
	check(t, err)

	s.kill()
	s.start()
	if after, err := s.Pipeline(t.Context(), "frequent"); err != nil || after.Result == "" || !reflect.DeepEqual(after, before) {
		t.Errorf("the pipeline ended with %+v, and has %+v, %v after a restart", before, after, err)
	}
	b.refreshed()
	b.sees("h2", "Result of merge")
	b.sees(".pager", "200 more lines")
	b.inspect("pipeline-done")
}

func TestAPipelineThatFailsShowsNoResult(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "100MB", 4), newBrowser(t)
	app, err := filepath.Abs("../../../configs/gates/count-samps.xml")
	check(t, err)
	values := testbed.WriteFile(t, filepath.Join(t.TempDir(), "a"), []byte("1\n2\n"), 0o644)
	_, err = s.AddDataset(t.Context(), model.DatasetSpec{Name: "values"})
	check(t, err)
	_, err = s.Append(t.Context(), "values", api.NewFile{URL: "file://" + values}, api.NewFile{URL: "file://" + values + "-missing"})
	check(t, err)
	s.run("values", model.JobSpec{Name: "frequent", Pipeline: &model.Pipeline{App: app}})
	s.awaitState("frequent", model.JobFailed)

	s.kill()
	s.start()
	s.signIn(b, s.token, "/jobs/frequent/pipeline")
	b.sees("#state", "failed")
	b.sees(".verdict", "only part of the data")
	b.sees(".stage", "merge")
	if text := b.text("main"); strings.Contains(text, "Finished") || strings.Contains(text, "Result of") {
		t.Errorf("the page of a failed pipeline says:\n%s", text)
	}
	b.inspect("pipeline-failed")
}
