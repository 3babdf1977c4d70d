package validate

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestARefusalNamesTheFieldAtFault(t *testing.T) {
	const budget = 1000
	type dataset = model.DatasetSpec
	type job = model.JobSpec
	check := func(spoil func(*dataset, *job)) error {
		d := dataset{Name: "d", Sources: []string{"https://host/data/"}}
		j := job{Name: "j", Datasets: []string{"d"}, Command: []string{"cat", "{}"}}
		spoil(&d, &j)
		if err := Dataset(d, budget); err != nil {
			return err
		}
		return Job(j, []dataset{d}, budget)
	}
	if err := check(func(*dataset, *job) {}); err != nil {
		t.Fatalf("a sound request was refused: %v", err)
	}
	for _, tc := range []struct {
		field string
		spoil func(*dataset, *job)
	}{
		{"name", func(d *dataset, _ *job) { d.Name = "a b" }},
		{"name", func(_ *dataset, j *job) { j.Name = "../j" }},
		{"sources", func(d *dataset, _ *job) { d.Sources = []string{"relative/path"} }},
		{"cover", func(d *dataset, _ *job) { d.Cover = new(model.Duration(-1)) }},
		{"lower", func(d *dataset, _ *job) { d.Limits = model.Limits{Lower: 20, Upper: 10} }},
		{"upper", func(d *dataset, _ *job) { d.Upper = budget + 1 }},
		{"command", func(_ *dataset, j *job) { j.Command = nil }},
		{"command", func(_ *dataset, j *job) { j.Command = []string{"{}"} }},
		{"lease", func(_ *dataset, j *job) { j.Lease = true }},
		{"retries", func(_ *dataset, j *job) { j.Retries = -1 }},
		{"slots", func(_ *dataset, j *job) { j.Slots = maxSlots + 1 }},
		{"scratch", func(_ *dataset, j *job) { j.Scratch = budget }},
		{"datasets", func(_ *dataset, j *job) { j.Datasets = []string{"d", "d"} }},
		{"with", func(_ *dataset, j *job) { j.With = map[string]string{"ref": "relative"} }},
		{"on", func(_ *dataset, j *job) { j.On = "bogus" }},
		{"upload_to", func(_ *dataset, j *job) { j.UploadTo = "https://host/up/" }},
	} {
		err := check(tc.spoil)
		refusal, ok := errors.AsType[*model.FieldError](err)
		if !ok || refusal.Field != tc.field || !errors.Is(err, model.ErrInvalid) {
			t.Errorf("got %v (%+v), want a refusal of %s", err, refusal, tc.field)
		}
	}
}
