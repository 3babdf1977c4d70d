package tune

import (
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
)

func TestOnlyTheForecastOfARemovedDatasetIsForgottenAtOnce(t *testing.T) {
	datasets := make([]model.DatasetStatus, 2)
	datasets[0].Name = "kept"
	datasets[1].Name = "removed"
	wantKept := map[model.SeriesID]bool{
		sensors.OfDataset(datasets[0], model.MetricDemand):    true,
		sensors.OfDataset(datasets[1], model.MetricDemand):    false,
		sensors.OfHost("http://a", "", model.MetricBandwidth): true,
	}
	set := newSeriesSet(nil)
	for id := range wantKept {
		set.observe(t.Context(), []model.Sample{{SeriesID: id, Value: 1}})
	}
	set.forget(datasets[:1])
	for id, want := range wantKept {
		if _, kept := set.byID[id]; kept != want {
			t.Errorf("%+v: kept is %v, want %v", id, kept, want)
		}
	}
}
