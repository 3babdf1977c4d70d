package jobfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestAFileHasDatasetsAndJobs(t *testing.T) {
	work, err := Read("work.yaml", strings.NewReader(`
datasets:
  - {name: survey, sources: ["https://h/survey/"]}
jobs:
  - {name: sums, datasets: [survey], command: [cksum, "{}"]}
`))
	if err != nil {
		t.Fatal(err)
	}
	if len(work.Datasets) != 1 || work.Datasets[0].Name != "survey" || len(work.Jobs) != 1 || work.Jobs[0].Name != "sums" {
		t.Errorf("it is read as %+v", work)
	}
}

func TestAFileThatAsksForNothingIsRefusedByName(t *testing.T) {
	for _, text := range []string{"", "# to do\n", "datasets: []\njobs: []\n", "job:\n  - name: sums\n"} {
		_, err := Read("work.yaml", strings.NewReader(text))
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "work.yaml") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
