package model

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRedactedSpecsHoldNoSecretAndLeaveTheOriginal(t *testing.T) {
	const location = "https://user:hunter2@host/a?token=hunter2"
	dataset := DatasetSpec{Sources: []string{location}}
	dataset.Lists = []string{location}
	dataset.Base = location
	dataset.Checksums = location
	job := JobSpec{
		With:     map[string]string{"ref": location},
		Upload:   Upload{UploadTo: location},
		Pipeline: &Pipeline{App: location, Settings: map[string]string{"input": location}},
	}

	shownDataset, _ := json.Marshal(dataset.Redacted())
	shownJob, _ := json.Marshal(job.Redacted())
	if shown := string(shownDataset) + string(shownJob); strings.Contains(shown, "hunter2") {
		t.Errorf("a secret is shown: %s", shown)
	}
	locations := append(dataset.Locations(), job.Locations()...)
	locations = append(locations, job.Pipeline.Settings["input"])
	if got := strings.Count(strings.Join(locations, " "), location); got != 8 {
		t.Errorf("%d of the original 8 values are intact: %q", got, locations)
	}
}
