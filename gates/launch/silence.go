package launch

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// reportSilenceAfter is how long a stage may go without answering before the status names it.
const reportSilenceAfter = 10 * time.Second

// ErrTimeout matches the error of a run in which a stage went too long without answering.
var ErrTimeout = errors.New("timed out")

// checkSilentStages fails if a stage has been silent for longer than its timeout.
// Otherwise it names, in the status, the stage that has been silent the longest.
func (m *monitor) checkSilentStages() error {
	waiting := ""
	longest := reportSilenceAfter
	for i, instance := range m.graph.Instances[:m.graph.Result()] {
		stage := instance.Stage
		// A dataset waits for files, and a live source for data, for as long as they take to come.
		if stage.Dataset != nil || stage.Rate > 0 && stage.Timeout == 0 {
			continue
		}
		silent := m.stages[i].Silent
		if timeout := cmp.Or(stage.Timeout, m.options.Timeout); timeout > 0 && silent > timeout {
			return fmt.Errorf("stage %s %w: it has not answered for %v; raise the timeout if it needs longer",
				instance.Name, ErrTimeout, timeout)
		}
		if silent >= longest {
			longest = silent
			waiting = fmt.Sprintf("stage %s, which has not answered for %v", instance.Name, silent.Truncate(time.Second))
		}
	}
	if waiting != m.snapshot().Waiting {
		m.wait(waiting)
	}
	return nil
}
