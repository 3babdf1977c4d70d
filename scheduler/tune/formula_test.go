package tune

import (
	"testing"

	"github.com/sluice/sluice/model"
)

func TestCoverThatDoesNotFitTakesTheWholeBudget(t *testing.T) {
	status := model.SiteStatus{Budget: 280e6, Datasets: []model.DatasetStatus{
		{ID: 1, Demand: 80e6, Slots: 2, TaskSize: 60e6, Cover: model.DefaultCover},
	}}
	tuner := New(Options{})
	defer tuner.Close()
	got := tuner.Steer(t.Context(), status)
	if want := (model.Limits{Lower: 280e6, Upper: 280e6}); len(got) != 1 || got[0].Limits != want {
		t.Errorf("proposed %v, want %v", got, want)
	}
	if again := tuner.Steer(t.Context(), status); len(again) > 0 {
		t.Errorf("proposed %v with nothing changed", again)
	}
}
