package sim

import (
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

const tapeSlots, tapeTask = 4, 10 * time.Second

func runOnTape(t *testing.T, d Dataset, seed uint64) Outcome {
	t.Helper()
	d.Size = 1e6
	outcome, err := Run(t.Context(), Scenario{
		Budget: 40e6, Slots: tapeSlots, Seed: seed, Tuner: "formula",
		Hosts:    []Host{{Bandwidth: 100e6, Latency: model.Duration(50 * time.Millisecond)}},
		Datasets: []Dataset{d},
		Jobs:     []Job{{Time: model.Duration(tapeTask)}},
	})
	if err != nil || outcome.Jobs[0].Tasks.Done != int64(d.Files) {
		t.Fatalf("%+v, %v; want %d tasks done", outcome.Jobs, err, d.Files)
	}
	return outcome
}

func TestTheRecallWindowKeepsSlotsBusyAndFollowsTheRecallTime(t *testing.T) {
	for seed, tasksPerRecall := range []int{10, 100, 150} {
		const files = 4000
		outcome := runOnTape(t, Dataset{Files: files, Recall: model.Duration(tapeTask) * model.Duration(tasksPerRecall)}, uint64(seed))
		job := outcome.Jobs[0]
		if busy := files * tapeTask.Seconds() / tapeSlots / (job.Seconds - job.FirstStart); busy < 0.95 {
			t.Errorf("with recalls of %d tasks, slots were %.3f busy; want 0.95", tasksPerRecall, busy)
		}
		if most := tapeSlots * max(210, 3*tasksPerRecall); outcome.PeakRecalls > most {
			t.Errorf("with recalls of %d tasks, %d files were held; want at most %d", tasksPerRecall, outcome.PeakRecalls, most)
		}
		if recalled := outcome.Datasets[0].Recalled; recalled != files {
			t.Errorf("%d recalls for %d files", recalled, files)
		}
	}
}

func TestOnlineFilesGoFirstFromBeyondWhatMemoryHolds(t *testing.T) {
	// The loop below finds a seed with which the few online files are all far from the front.
	d := Dataset{Files: 14000, Recall: model.Duration(time.Hour), Online: 0.0001}
	s := &simulation{}
	s.datasets = []*dataset{{Dataset: d}}
	firstOnline := func() (id model.FileID) {
		for ; id < model.FileID(d.Files); id++ {
			if isOnline, _ := s.tapeDraws(&model.File{ID: id}); isOnline {
				break
			}
		}
		return id
	}
	for firstOnline() < 12000 || firstOnline() == model.FileID(d.Files) {
		s.Seed++
	}
	outcome := runOnTape(t, d, s.Seed)
	if started := outcome.Jobs[0].FirstStart; started > 60 {
		t.Errorf("the first task started after %.0f s, behind the files on tape", started)
	}
}
