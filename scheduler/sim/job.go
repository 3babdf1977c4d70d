package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/demand"
	"github.com/sluice/sluice/scheduler/internal/timing"
	"github.com/sluice/sluice/scheduler/policy"
)

// commitSeconds is how long the journal takes to commit a group of tasks' ends.
const commitSeconds = 0.002

type job struct {
	Job
	id       model.JobID
	datasets []*dataset
	meters   []demand.Meter // one for each dataset
	files    int            // from each dataset, in one epoch

	loaded       int64
	ended        []bool // by position
	firstStart   float64
	tasks        model.TaskCounts
	firstFailure string
	busySeconds  float64

	// These are set when it ends.
	removed bool
	endedAt float64
	starved time.Duration
}

func (s *simulation) addJob(spec Job) {
	j := &job{
		Job:    spec,
		id:     model.JobID(len(s.jobs)),
		meters: make([]demand.Meter, len(spec.Datasets)),
		files:  s.filesOf(spec),
	}
	tasksPerEpoch := (j.files + j.Group - 1) / j.Group
	j.tasks.Total = int64(tasksPerEpoch * j.Epochs)
	j.ended = make([]bool, j.tasks.Total)

	submitted := model.JobSpec{Slots: j.Slots, Weight: j.Weight, Scratch: j.Scratch, KeepGoing: true}
	submitted.Epochs = j.Epochs
	rules := policy.JobFor(model.Job{ID: j.id, JobSpec: submitted})
	for _, name := range j.Datasets {
		d := s.datasets[s.datasetIndex(name)]
		j.datasets = append(j.datasets, d)
		rules.Datasets = append(rules.Datasets, d.id)
	}
	s.jobs = append(s.jobs, j)
	s.policy.AddJob(rules)
}

// removeIfEnded reports whether it removed the job.
func (s *simulation) removeIfEnded(j *job) bool {
	if j.removed || j.tasks.Left() > 0 {
		return false
	}
	j.removed = true
	j.endedAt = s.now
	j.starved = s.policy.ViewJob(j.id).Starved
	s.policy.RemoveJob(j.id)
	s.jobsLeft--
	return true
}

// loadTasks gives the policy as many tasks as it wants, and reports whether that was any.
func (s *simulation) loadTasks(j *job) bool {
	if j.loaded == j.tasks.Total {
		return false
	}
	more := min(int64(s.policy.Wants(j.id)), j.tasks.Total-j.loaded)
	for range more {
		if !j.ended[j.loaded] {
			s.policy.Enqueue(s.task(j, j.loaded))
		}
		j.loaded++
	}
	s.policy.AllLoaded(j.id, j.loaded == j.tasks.Total)
	return more > 0
}

func (s *simulation) task(j *job, position int64) model.Task {
	perEpoch := j.tasks.Total / int64(j.Epochs)
	t := model.Task{
		TaskID:   model.TaskID{Job: j.id, Number: position + 1},
		Position: position,
		Epoch:    int(position / perEpoch),
	}
	first := position % perEpoch * int64(j.Group)
	end := min(first+int64(j.Group), int64(j.files))
	for _, d := range j.datasets {
		for i := first; i < end; i++ {
			t.Files = append(t.Files, s.file(d, i))
		}
	}
	return t
}

// file returns the same file, of the same size, each time that it is asked for it.
func (s *simulation) file(d *dataset, index int64) model.File {
	id := int64(d.id)*MaxReads + index
	offset := 2*rand.New(rand.NewPCG(s.Seed, uint64(id))).Float64() - 1
	size := math.Ceil(float64(d.Size) * (1 + d.Spread*offset))
	return model.File{ID: model.FileID(id), Dataset: d.id, Position: index + 1, URLs: d.urls, Size: model.Bytes(size)}
}

func (s *simulation) start(t *model.Task) {
	j := s.jobs[t.Job]
	j.firstStart = cmp.Or(j.firstStart, s.now)
	seconds := j.Time.Std().Seconds()
	if j.Rate > 0 {
		for _, f := range t.Files {
			seconds += float64(f.Size) / float64(j.Rate)
		}
	}
	s.after(seconds, func() {
		j.busySeconds += seconds
		s.measure(j, t, seconds)
		s.policy.Finished(t.TaskID, "", s.time())
	})
}

// measure records what a task took from each of its datasets. As in the engine, a first rate wakes the tuner.
func (s *simulation) measure(j *job, t *model.Task, seconds float64) {
	for i, d := range j.datasets {
		sample := demand.Sample{Busy: duration(seconds)}
		for _, f := range t.Files {
			if f.Dataset == d.id {
				sample.Files++
				sample.Bytes += f.Size
				sample.Stock += s.policy.Footprint(f.Size)
			}
		}
		if j.meters[i].Add(s.time(), sample) {
			s.steerIsDue = true
		}
	}
}

// commit records a task's end in the next group that the journal commits.
func (s *simulation) commit(id model.TaskID, failure string) {
	if s.now > s.nextCommitAt {
		s.nextCommitAt = max(s.now, s.nextCommitAt+timing.CommitGap.Seconds())
	}
	j := s.jobs[id.Job]
	s.after(s.nextCommitAt-s.now+commitSeconds, func() {
		j.ended[id.Number-1] = true
		j.firstFailure = cmp.Or(j.firstFailure, failure)
		if failure == "" {
			j.tasks.Done++
		} else {
			j.tasks.Failed++
		}
		s.policy.Committed(id)
	})
}
