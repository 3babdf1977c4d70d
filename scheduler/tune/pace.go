package tune

import (
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

// A pace follows how fast one job gets through its tasks.
type pace struct {
	now, marked model.JobStatus // marked is from when a task last ended
	seen        time.Time
	sinceMark   float64 // in seconds
	// The slot time of a task is forecast in two parts, since a batch queue comes and goes of its own accord.
	work, queue *predictor.Forecaster
	// slots is the mean of those that ran its tasks or waited for its data.
	slots, watched float64
}

// paceHorizon is in samples, of which there is one for each second in which a task ended.
const paceHorizon = 10

func (t *Tuner) followJobs(status model.SiteStatus) {
	paces := map[model.JobID]*pace{}
	for _, j := range status.Jobs {
		if j.State != model.JobRunning {
			continue
		}
		p := t.paces[j.ID]
		if p == nil {
			p = &pace{marked: j, work: predictor.New(paceHorizon), queue: predictor.New(paceHorizon)}
		} else if elapsed := status.Time.Sub(p.seen).Seconds(); elapsed > 0 {
			p.follow(j, elapsed)
		}
		p.now, p.seen, paces[j.ID] = j, status.Time, p
	}
	t.paces = paces
}

func (p *pace) follow(j model.JobStatus, elapsed float64) {
	slots := min(float64(j.Slots), float64(j.Running)+(j.StarvedSeconds-p.now.StarvedSeconds)/elapsed)
	p.watched = min(p.watched+elapsed, max(30, elapsed, 2*p.perTask().Mean))
	p.slots += (slots - p.slots) * elapsed / p.watched
	p.sinceMark += elapsed

	ended := float64(j.Tasks.Done + j.Tasks.Failed - p.marked.Tasks.Done - p.marked.Tasks.Failed)
	if ended == 0 {
		return
	}
	if busy := j.BusySeconds - p.marked.BusySeconds; ended > 0 && busy > 0 { // and not merely found to be done
		queued := min(busy, max(0, j.QueuedSeconds-p.marked.QueuedSeconds))
		p.work.Observe((busy - queued + max(0, j.StarvedSeconds-p.marked.StarvedSeconds)) / ended)
		p.queue.Observe(queued / ended)
	}
	p.marked, p.sinceMark = j, 0
}

func (p *pace) perTask() predictor.Forecast {
	work, queue := p.work.Forecast(), p.queue.Forecast()
	return predictor.Forecast{Mean: work.Mean + queue.Mean, Low: work.Low + queue.Low, High: work.High + queue.High}
}

// TimeLeft forecasts how long a job's known tasks will take. It reports false
// unless the job is running and some of its tasks have been seen to end.
func (t *Tuner) TimeLeft(id model.JobID) (model.TimeLeft, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.paces[id]
	if p == nil || p.perTask().Mean == 0 || p.slots < 0.01 {
		return model.TimeLeft{}, false
	}
	rounds := max(1, float64(p.now.Tasks.Left())/p.slots)
	left := func(perTask float64) model.Duration {
		const century = 100 * 365 * 86400
		seconds := min(century, rounds*perTask-min(p.sinceMark, perTask))
		return model.Duration(time.Duration(seconds * float64(time.Second)).Round(time.Second))
	}
	f := p.perTask()
	return model.TimeLeft{Expected: left(f.Mean), Low: left(f.Low), High: left(f.High)}, true
}
