package dashboard_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAPipelineKeepsItsResultAcrossARestart(t *testing.T) {
	s, b := newSite(t, "100MB", 4), newBrowser(t)
	app, err := filepath.Abs("../../../configs/gates/count-samps.xml")
	check(t, err)
	var values []byte
	for i := range 300 {
		values = fmt.Appendln(values, i)
	}
	s.addDataset("values", testbed.WriteFile(t, filepath.Join(t.TempDir(), "all"), values, 0o644))
	settings := map[string]string{"top": "300", "summary": "1000"}
	s.run("values", model.JobSpec{Name: "frequent", Pipeline: &model.Pipeline{App: app, Settings: settings}})
	s.awaitState("frequent", model.JobDone)
	before, err := s.Pipeline(t.Context(), "frequent")
	check(t, err)

	s.kill()
	s.start()
	if after, err := s.Pipeline(t.Context(), "frequent"); err != nil || after.Result == "" || !reflect.DeepEqual(after, before) {
		t.Errorf("the pipeline ended with %+v, and has %+v, %v after a restart", before, after, err)
	}
	s.signIn(b, s.token, "/jobs/frequent/pipeline")
	b.sees("h2", "Result of merge")
	b.sees(".pager", "200 more lines")
}
