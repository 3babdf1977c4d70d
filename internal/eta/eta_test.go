package eta

import (
	"math"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// A fakeJob has four slots, and shows itself to an Estimator once a second.
type fakeJob struct {
	model.JobStatus
	estimator *Estimator
	now       time.Time
}

func newFakeJob(tasks int64) *fakeJob {
	status := model.JobStatus{State: model.JobRunning, Slots: 4, Tasks: model.TaskCounts{Total: tasks}}
	j := &fakeJob{JobStatus: status, estimator: New(), now: time.Now()}
	j.play(1, second{})
	return j
}

// A second is how many tasks end in it, and how the slots spend it.
type second struct {
	ended                    int64
	running, queued, starved float64
}

func (j *fakeJob) play(seconds int, s second) {
	for range seconds {
		j.now = j.now.Add(time.Second)
		j.Running = int(s.running + s.queued)
		j.Tasks.Done += s.ended
		j.BusySeconds += s.running + s.queued
		j.QueuedSeconds += s.queued
		j.StarvedSeconds += s.starved
		j.estimator.Observe(model.SiteStatus{Time: j.now, Jobs: []model.JobStatus{j.JobStatus}})
	}
}

func (j *fakeJob) secondsLeft() float64 {
	left, _ := j.estimator.TimeLeft(j.ID)
	return left.Expected.Std().Seconds()
}

func TestTimeLeftCountsQueueingAndStarving(t *testing.T) {
	for name, each := range map[string]second{
		"running":          {ended: 1, running: 4},
		"in a batch queue": {ended: 1, running: 1, queued: 3},
		"starved":          {ended: 1, running: 1, starved: 3},
	} {
		j := newFakeJob(620)
		if left, known := j.estimator.TimeLeft(j.ID); known {
			t.Errorf("%s: %+v before any task has ended", name, left)
		}
		j.play(120, each)
		left, _ := j.estimator.TimeLeft(j.ID)
		if math.Abs(j.secondsLeft()-500) > 5 || left.Low > left.Expected || left.High < left.Expected {
			t.Errorf("%s: %+v are left, want 500 s", name, left)
		}
		j.State = model.JobPaused
		j.play(1, second{})
		if left, known := j.estimator.TimeLeft(j.ID); known {
			t.Errorf("%s: %+v while paused", name, left)
		}
	}
}

func TestOneOutageIsNotExpectedBeforeEveryTask(t *testing.T) {
	j := newFakeJob(150)
	j.play(100, second{ended: 1, running: 4})
	j.play(180, second{starved: 4})
	for range 10 {
		j.play(1, second{ended: 1, running: 4})
		if left := j.secondsLeft(); left < 35 || left > 150 {
			t.Fatalf("%v s are forecast for %d s of work", left, j.Tasks.Left())
		}
	}
}

func TestAJobThatIsStalledByItsHostHasNoTimeLeft(t *testing.T) {
	j := newFakeJob(150)
	j.Datasets = []string{"d"}
	j.play(100, second{ended: 1, running: 4})
	for running, want := range map[int]bool{4: true, 0: false} {
		j.Running = running
		j.estimator.Observe(model.SiteStatus{
			Time:     j.now,
			Jobs:     []model.JobStatus{j.JobStatus},
			Datasets: []model.DatasetStatus{{Name: "d", Hosts: []string{"ftp://a"}}},
			Hosts:    []model.HostStatus{{Origin: "ftp://a", Trouble: "connection refused"}},
		})
		if _, known := j.estimator.TimeLeft(j.ID); known != want {
			t.Errorf("with %d tasks running, known is %v", running, known)
		}
	}
}

func TestALinkThatStaysSlowIsLearnt(t *testing.T) {
	j := newFakeJob(150)
	j.play(100, second{ended: 1, running: 4})
	for range 30 {
		j.play(19, second{starved: 4})
		j.play(1, second{ended: 1, running: 4})
	}
	if left := j.secondsLeft(); math.Abs(left-400) > 60 {
		t.Errorf("%v s are forecast for 20 tasks that end 20 s apart", left)
	}
}

func TestAClockThatJumpsMovesNoForecast(t *testing.T) {
	const decade = 3650 * 24 * time.Hour
	leftAfter := func(jump time.Duration) float64 {
		j := newFakeJob(1000)
		j.play(35, second{ended: 1, running: 2})
		j.now = testbed.Jumped(t, j.now, jump)
		j.play(5, second{ended: 1, running: 3})
		return j.secondsLeft()
	}
	want := leftAfter(0)
	for _, jump := range []time.Duration{3 * time.Hour, -3 * time.Hour, decade, -decade} {
		if got := leftAfter(jump); got != want || want == 0 {
			t.Errorf("after a jump of %v there are %v s left, want %v", jump, got, want)
		}
	}
}
