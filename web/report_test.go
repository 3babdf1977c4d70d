package web

import (
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestOnlyAPilotsReportMayNamePaths(t *testing.T) {
	for _, pilots := range []int{0, 2} {
		var job model.Job
		job.Pilots = pilots
		got := outcomeOf(api.Report{
			Result:    api.Failed,
			Execution: &model.Execution{Host: "node7", Outputs: []model.OutputFile{{Path: "/elsewhere"}}},
			FullDisk:  &api.FullDisk{Dir: "/elsewhere"},
		}, job)
		isPilot := pilots > 0
		if got.Execution.Host != "node7" || (got.Execution.Outputs != nil) != isPilot || (got.FullDisk != nil) != isPilot {
			t.Errorf("with %d pilots: got %+v and %+v", pilots, got.Execution, got.FullDisk)
		}
	}
}
