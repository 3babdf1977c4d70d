package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const testBlock = 10

type mockDataset struct {
	Dataset
	pinned model.Limits
	files  []*mockFile
}

type mockFile struct {
	model.File
	size    model.Bytes // the truth, whatever is listed
	headers bool        // the server states the size
	missing bool
	copy    *mockCopy
	fetches int
	tape    mockTape
	// source is set if this stands for a window on another file.
	source *mockFile
}

type mockCopy struct {
	allowed, written          model.Bytes
	outputs                   model.Bytes // what tasks have left beside it
	whole, fetching, stalled  bool
	read                      bool // it is a window, and an attempt has had it
	reportedSpoiled, deleting bool
}

type mockJob struct {
	Job
	tasks                                []*mockTask
	shared                               []*mockFile
	writes, diskFull                     bool
	changed                              bool // in a way that the site does not know of
	reloads                              int
	next, offered                        int
	loading, allLoaded                   bool
	paused, stopped, removed, endedEarly bool
}

type mockTask struct {
	model.Task
	job                 *mockJob
	files               []*mockFile // the job's shared ones last
	windows             []*mockFile // of its attempt, if it streams
	writes, written     model.Bytes // what an attempt writes in all, and has so far
	preempted           bool
	tries               int
	failures            int  // how many more attempts will fail
	running, inSlot     bool // an attempt is under way
	succeeded, settling bool
	failedLast          bool
	state               model.TaskState
}

func newWorld(seed int, verbose bool) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(uint64(seed), 0)), verbose: verbose, now: time.Unix(1e9, 0),
		room: unlimited, quotas: map[string]model.Bytes{}, down: map[string]bool{},
	}
	for k := range lateRepair {
		w.pace[k] = pick(w, 0.05, 1, 1, 20)
	}
	w.faults = pick(w, 0, 3, 10, 30)
	w.writers = w.oneIn(2)
	w.isNode = seed%5 == 1
	w.bounds = defaultBounds
	if w.oneIn(2) {
		w.bounds = bounds{queuedTasks: 8, parkedFiles: 4, admittedFiles: 12, windowFiles: 5, minPerJob: 2, spareFiles: 5, jobsPerStep: w.IntN(2)}
	}
	w.slots = pick(w, 1, 2, 3, 8)
	w.budget = w.between(250, 6000)
	w.leastBudget = w.budget
	for range pick(w, 1, 1, 2, 3) {
		account := pick(w, "", "", "ann", "bob")
		if account != "" && w.oneIn(2) {
			w.quotas[account] = w.between(250, 3000)
		}
		first := len(w.datasets)
		for range pick(w, 1, 1, 2) {
			w.addDataset(account, false)
		}
		own := w.datasets[first:]
		if w.oneIn(3) {
			own = w.datasets[:1] // It may be another account's.
		}
		for range pick(w, 1, 1, 2, 3) {
			w.addJob(account, own[w.IntN(len(own)):])
		}
	}
	w.addTape()
	w.log("budget %d, slots %d, quotas %v", w.budget, w.slots, w.quotas)
	return w
}

// between draws evenly on a logarithmic scale.
func (w *world) between(low, high float64) model.Bytes {
	return model.Bytes(low * math.Pow(high/low, w.Float64()))
}

func (w *world) randomLimits() model.Limits {
	lower := w.between(10, 2000)
	return pick(w, model.Limits{Lower: lower, Upper: lower}, model.Limits{Lower: lower, Upper: lower + w.between(10, 2000)})
}

func (w *world) addDataset(account string, resident bool) *mockDataset {
	d := &mockDataset{Dataset: Dataset{ID: model.DatasetID(len(w.datasets) + 1), Account: account, Resident: resident}}
	if limits := w.randomLimits(); w.oneIn(4) && !resident {
		d.pinned = pick(w, limits, model.Limits{Lower: limits.Lower}, model.Limits{Upper: limits.Upper})
	}
	count, largest, unknown := 1+w.IntN(30), pick(w, 60.0, 200, 600), pick(w, 1, 3, 1000, 1000)
	if resident {
		count, largest = 1, 100
	}
	origin := pick(w, "a", "b")
	for i := range count {
		f := &mockFile{size: w.between(5, largest) - 5, headers: w.oneIn(2), missing: w.oneIn(80)}
		f.File = model.File{
			ID: model.FileID(len(w.files) + 1), Dataset: d.ID, Position: int64(i + 1), Size: f.size,
			Path: fmt.Sprint(pick(w, "", "", "sub/"), i),
			URLs: []model.URL{model.URL(fmt.Sprintf("ftp://%s/%d", pick(w, origin, origin, origin, "c"), i))},
		}
		if w.oneIn(unknown) {
			f.Size = pick(w, model.UnknownSize, model.UnknownSize, f.size/2)
		}
		d.files, w.files = append(d.files, f), append(w.files, f)
	}
	w.datasets = append(w.datasets, d)
	w.log("dataset %+v pinned %d", d.Dataset, d.pinned)
	return d
}

// addJob makes a job whose tasks take a window of files from each dataset.
func (w *world) addJob(account string, datasets []*mockDataset) {
	j := &mockJob{Job: Job{
		ID: model.JobID(len(w.jobs) + 1), Account: account, Slots: pick(w, 0, 0, 1, 2, 5), Pooled: !w.oneIn(4),
		Lingers: w.oneIn(5), Weight: pick(w, 0, 1, 3), Scratch: pick(w, 0, 0, w.between(10, 400)),
		Epochs: pick(w, 1, 1, 1, 2), Ordered: w.oneIn(5), Retries: w.IntN(3), KeepGoing: !w.oneIn(4),
	}}
	if !j.Pooled {
		j.Slots, j.OnDemand, j.offered = max(1, j.Slots), w.oneIn(2), 1+w.IntN(3)
	}
	j.Streamed = j.Pooled && w.oneIn(4)
	j.StreamsLarge = j.Pooled && w.oneIn(4)
	j.writes = w.writers && !w.oneIn(3)
	mostWritten := pick(w, 50.0, 500, 3000)
	if w.oneIn(6) {
		d := w.addDataset(account, true)
		j.shared = d.files
		j.Datasets = append(j.Datasets, d.ID)
	}
	count := math.MaxInt
	for _, d := range datasets {
		j.Datasets = append(j.Datasets, d.ID)
		count = min(count, len(d.files))
	}
	width, flaky := pick(w, 1, 1, 2, 3), pick(w, 1, 8, 8, 1000, 1000)
	stride, apart := pick(w, 1, width), pick(w, 1, 1, count/2)
	for epoch := range j.Epochs {
		for first := 0; first < count; first += stride {
			n := int64(len(j.tasks) + 1)
			t := &mockTask{job: j, state: model.TaskPending}
			t.Task = model.Task{TaskID: model.TaskID{Job: j.ID, Number: n}, Position: n, Epoch: epoch}
			for _, d := range datasets {
				for i := range width {
					t.files = append(t.files, d.files[(first+i*apart)%count])
				}
			}
			t.files = append(t.files, j.shared...)
			if j.writes && !w.oneIn(4) {
				t.writes = w.between(10, mostWritten)
			}
			if w.oneIn(flaky) {
				t.failures = 1 + w.IntN(3)
			}
			j.tasks = append(j.tasks, t)
		}
	}
	w.jobs = append(w.jobs, j)
	w.log("job %+v with %d tasks", j.Job, len(j.tasks))
}

func (t *mockTask) spec() model.Task {
	spec := t.Task
	for _, f := range t.files[:len(t.files)-len(t.job.shared)] {
		spec.Files = append(spec.Files, f.File)
	}
	return spec
}

func (j *mockJob) sharedSpecs() (specs []model.File) {
	for _, f := range j.shared {
		specs = append(specs, f.File)
	}
	return specs
}

// open starts a site on whatever the disk, the journal and the batch queue hold.
func (w *world) open() {
	w.site = New(w.budget, testBlock, w.slots)
	w.site.bounds = w.bounds
	w.site.SetRoom(w.room)
	for _, account := range []string{"ann", "bob"} {
		w.site.SetLimits(account, model.AccountLimits{Quota: w.quotas[account], Slots: pick(w, 0, 0, 1, 2), Share: w.IntN(3)})
	}
	for _, d := range w.datasets {
		w.site.AddDataset(d.Dataset)
		w.site.Pin(d.ID, d.pinned)
		if w.oneIn(2) {
			w.site.Tune(d.ID, w.randomLimits())
		}
	}
	for _, j := range w.jobs {
		j.removed = j.removed || j.stopped
		if !j.removed {
			w.site.AddJob(j.Job)
			w.site.Share(j.ID, j.sharedSpecs())
			w.site.SetDiskFull(j.ID, j.diskFull)
			w.site.Offer(j.ID, j.offered)
			w.site.Pause(j.ID, j.paused)
			j.next, j.loading, j.allLoaded = 0, false, false
		}
	}
	w.recoverWork()
}

// recoverWork keeps some of the attempts and copies that a crash left.
func (w *world) recoverWork() {
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			t.running = t.running && !j.removed && !j.Pooled && w.oneIn(2)
			t.inSlot = t.running
			t.succeeded, t.settling, t.preempted = false, false, false
			t.written = 0
			t.windows = nil
			t.tries = 0
		}
	}
	w.windows = nil
	for _, f := range w.files {
		f.tape.request = nil
		c := f.copy
		if c == nil || !w.wantedBySomeJob(f) || !w.held(f) && (c.deleting || c.reportedSpoiled || c.allowed < f.size || w.oneIn(4)) {
			f.copy = nil
			continue
		}
		f.copy = &mockCopy{allowed: f.size, written: c.written, whole: c.whole}
		spec := f.File
		spec.Size = f.size
		w.site.Adopt(spec, c.whole)
	}
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			if t.running {
				w.site.Resume(t.spec())
				w.later(process, func() { w.finish(t) })
			}
		}
	}
}

func (w *world) wantedBySomeJob(f *mockFile) bool {
	return slices.ContainsFunc(w.jobs, func(j *mockJob) bool { return !j.removed && slices.Contains(j.Datasets, f.Dataset) })
}
