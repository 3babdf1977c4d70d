package policy_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A rig is a site whose fetches, deletions and commits end at once, and whose
// tasks run until a test ends them. With blocks of one byte, a file of 99 takes 100.
type rig struct {
	*policy.Site
	t       *testing.T
	now     time.Time
	sizes   map[model.FileID]model.Bytes // where the truth differs from the listing
	fetches map[model.FileID]int
	staged  map[model.FileID]bool
	running []model.TaskID
	ended   map[model.TaskID]string
	grants  int
}

func newRig(t *testing.T, budget model.Bytes, slots int) *rig {
	return &rig{
		Site: policy.New(budget, 1, slots), t: t, now: time.Unix(1e9, 0), sizes: map[model.FileID]model.Bytes{},
		fetches: map[model.FileID]int{}, staged: map[model.FileID]bool{}, ended: map[model.TaskID]string{},
	}
}

// dataset adds one that may fill the budget, and returns a task's worth of files for each size.
func (r *rig) dataset(id model.DatasetID, sizes ...model.Bytes) (groups [][]model.File) {
	r.AddDataset(policy.Dataset{ID: id})
	r.Tune(id, model.Limits{Lower: r.View().Budget, Upper: r.View().Budget})
	for i, size := range sizes {
		groups = append(groups, []model.File{{
			ID: model.FileID(int(id)*1000 + i), Dataset: id, Position: int64(i), Size: size,
			URLs: []model.URL{model.URL(fmt.Sprintf("ftp://host%d/%d", id, i))},
		}})
	}
	return groups
}

func times(n int, size model.Bytes) []model.Bytes { return slices.Repeat([]model.Bytes{size}, n) }

func (r *rig) job(j policy.Job, groups [][]model.File) {
	j.Pooled, j.Epochs, j.Datasets = true, 1, []model.DatasetID{groups[0][0].Dataset}
	r.AddJob(j)
	for i, files := range groups {
		r.Enqueue(model.Task{TaskID: model.TaskID{Job: j.ID, Number: int64(i + 1)}, Position: int64(i), Files: files})
	}
	r.AllLoaded(j.ID, true)
}

// settle carries out decisions until there are no more.
func (r *rig) settle() {
	r.t.Helper()
	for plan := r.Step(r.now); len(plan) > 0; plan = r.Step(r.now) {
		for _, d := range plan {
			switch d.Action {
			case policy.Fetch:
				r.fetches[d.File.ID]++
				r.receive(d)
			case policy.Grant:
				r.grants++
				r.receive(d)
			case policy.Discard:
				delete(r.staged, d.File.ID)
				r.Removed(d.File.ID)
			case policy.Start:
				r.running = append(r.running, d.Task.TaskID)
			case policy.Commit:
				r.ended[d.Task.TaskID] = d.Cause
				r.Committed(d.Task.TaskID)
			default:
				r.t.Fatalf("%v: %s", d.Action, d.Why)
			}
		}
	}
	if v := r.View(); v.Peak > v.Budget {
		r.t.Fatalf("%d bytes overran a budget of %d", v.Peak, v.Budget)
	}
}

// receive plays a server that never says how long a body is.
func (r *rig) receive(d policy.Decision) {
	size := max(d.File.Size, r.sizes[d.File.ID])
	if size > d.Bytes {
		r.Grow(d.File.ID, d.Bytes+1, false)
		return
	}
	r.staged[d.File.ID] = true
	r.Fetched(d.File.ID, size)
}

// finish ends up to n tasks in success, oldest first, of those jobs or else of any.
func (r *rig) finish(n int, jobs ...model.JobID) {
	r.t.Helper()
	for r.settle(); n > 0; n-- {
		i := slices.IndexFunc(r.running, func(id model.TaskID) bool { return len(jobs) == 0 || slices.Contains(jobs, id.Job) })
		if i < 0 {
			return
		}
		r.now = r.now.Add(time.Second)
		r.Finished(r.running[i], "", r.now)
		r.running = slices.Delete(r.running, i, i+1)
		r.settle()
	}
}

const all = 1 << 20

func (r *rig) done(job model.JobID) (n int) {
	for id, cause := range r.ended {
		if id.Job == job && cause == "" {
			n++
		}
	}
	return n
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestUnknownAndUnderstatedSizesStayWithinTheBudget(t *testing.T) {
	r := newRig(t, 10e6, 2)
	groups := r.dataset(1, append(times(10, model.UnknownSize), times(10, 5)...)...)
	for _, g := range groups {
		r.sizes[g[0].ID] = 3e6
	}
	r.job(policy.Job{ID: 1}, groups)
	r.finish(all)
	want(t, "tasks done", r.done(1), 20)
}

func TestGrowthPastATunedLimitTakesFewStepsAndOneFetch(t *testing.T) {
	r := newRig(t, 1e9, 1)
	groups := r.dataset(1, model.UnknownSize, model.UnknownSize)
	r.Tune(1, model.Limits{Lower: 1000, Upper: 1000})
	r.sizes[1000], r.sizes[1001] = 50e6, 50e6
	r.job(policy.Job{ID: 1}, groups)
	r.finish(all)
	want(t, "fetches", r.fetches[1000]+r.fetches[1001], 2)
	if r.grants > 40 {
		t.Errorf("two files of 50 MB asked for space %d times", r.grants)
	}
}

func TestATaskThatCanNeverFitFailsAtOnceWithBothSizes(t *testing.T) {
	r := newRig(t, 1000, 1)
	r.job(policy.Job{ID: 1}, r.dataset(1, 99, 99, 1999, 99))
	r.settle()
	cause := r.ended[model.TaskID{Job: 1, Number: 3}]
	if !strings.Contains(cause, "2000 bytes") || !strings.Contains(cause, "1000 bytes") {
		t.Errorf("the cause is %q", cause)
	}
	r.finish(all)
	want(t, "tasks done", r.done(1), 3)
	want(t, "fetches of the large file", r.fetches[1002], 0)
}

func TestPairsAreAdmittedWholeWithRoomForThreeFiles(t *testing.T) {
	r := newRig(t, 300, 4)
	files := r.dataset(1, times(20, 99)...)
	var pairs [][]model.File
	for i := range 10 {
		pairs = append(pairs, slices.Concat(files[i], files[i+10]))
	}
	r.job(policy.Job{ID: 1}, pairs)
	r.settle()
	want(t, "files staged", len(r.staged), 2)
	r.finish(all)
	want(t, "tasks done", r.done(1), 10)
}

func TestASharedFileIsCountedOnceAndOutlastsItsFirstUser(t *testing.T) {
	r := newRig(t, 1000, 2)
	file := r.dataset(1, 599)
	r.job(policy.Job{ID: 1}, file)
	r.job(policy.Job{ID: 2}, file)
	r.settle()
	want(t, "tasks running", len(r.running), 2)
	want(t, "space used", r.View().Used, 600)
	r.finish(1)
	want(t, "staged after its first user", r.staged[1000], true)
	r.finish(1)
	want(t, "staged after its last user", r.staged[1000], false)
	want(t, "fetches", r.fetches[1000], 1)
}

func TestScratchIsReservedForEachRunningTask(t *testing.T) {
	r := newRig(t, 1000, 8)
	r.job(policy.Job{ID: 1, Scratch: 300}, r.dataset(1, times(10, 99)...))
	r.settle()
	want(t, "tasks running", len(r.running), 2)
	want(t, "files staged in what is left", len(r.staged), 4)
	r.finish(all)
	want(t, "tasks done", r.done(1), 10)
}

func TestOneLargeTaskDoesNotNarrowAJobWithScratchForGood(t *testing.T) {
	r := newRig(t, 1000, 4)
	r.job(policy.Job{ID: 1, Scratch: 50}, r.dataset(1, append(times(1, 799), times(50, 19)...)...))
	r.finish(10)
	want(t, "tasks running", len(r.running), 4)
}

func TestAFullDiskPausesFetchingSaysWhyAndFailsNothing(t *testing.T) {
	r := newRig(t, 1000, 1)
	r.job(policy.Job{ID: 1}, r.dataset(1, times(20, 99)...))
	r.finish(2)
	r.SetRoom(50)
	r.finish(all)
	want(t, "tasks ended", len(r.ended), 3)
	want(t, "the job waits", r.ViewJob(1).Waits, policy.NoDisk)
	r.SetRoom(1000)
	r.finish(all)
	want(t, "tasks done", r.done(1), 20)
}

func TestStockMovesBetweenItsLimits(t *testing.T) {
	r := newRig(t, 10000, 1)
	groups := r.dataset(1, times(50, 99)...)
	r.Pin(1, model.Limits{Lower: 300, Upper: 600})
	r.job(policy.Job{ID: 1}, groups)
	var stock []model.Bytes
	for r.settle(); len(stock) < 9; r.finish(1) {
		stock = append(stock, r.ViewDataset(1).Stock)
	}
	want(t, "stock", fmt.Sprintf("%d", stock), "[600 500 400 300 600 500 400 300 600]")
}

func TestSlotsAndSpaceAreSharedByWeight(t *testing.T) {
	r := newRig(t, 4000, 4)
	r.job(policy.Job{ID: 1, Weight: 3}, r.dataset(1, times(200, 99)...))
	r.job(policy.Job{ID: 2, Weight: 1}, r.dataset(2, times(200, 99)...))
	r.finish(100)
	want(t, "tasks of the heavier job", r.done(1), 75)
	if stock := r.ViewDataset(1).Stock; stock < 2800 || stock > 3200 {
		t.Errorf("the heavier job holds %d of 4000 bytes", stock)
	}
}

func TestOneSlotIsSharedByWeight(t *testing.T) {
	r := newRig(t, 4000, 1)
	r.job(policy.Job{ID: 1, Weight: 3}, r.dataset(1, times(200, 99)...))
	r.job(policy.Job{ID: 2, Weight: 1}, r.dataset(2, times(200, 99)...))
	r.finish(100)
	if done := r.done(1); done < 73 || done > 77 {
		t.Errorf("the heavier job ran %d of 100 tasks", done)
	}
}

func TestAJobThatFilledTheBudgetDoesNotFreezeOthers(t *testing.T) {
	for name, paused := range map[string]bool{"slow": false, "paused": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1000, 4)
			first := r.dataset(1, times(30, 99)...)
			r.job(policy.Job{ID: 1, Slots: 1}, first)
			r.settle()
			want(t, "space used", r.View().Used, 1000)
			r.Pause(1, paused)
			r.job(policy.Job{ID: 2}, r.dataset(2, times(30, 99)...))
			r.job(policy.Job{ID: 3}, first)
			r.finish(all, 2, 3)
			want(t, "tasks done on another dataset", r.done(2), 30)
			want(t, "tasks done on the same dataset", r.done(3), 30)
			r.Pause(1, false)
			r.finish(all)
			want(t, "its own tasks done in the end", r.done(1), 30)
		})
	}
}

func TestALargeTaskIsNotStarvedBySmallOnes(t *testing.T) {
	r := newRig(t, 1000, 4)
	r.job(policy.Job{ID: 1}, r.dataset(1, times(500, 99)...))
	r.settle()
	r.job(policy.Job{ID: 2}, r.dataset(2, 949))
	r.finish(20)
	want(t, "large tasks done", r.done(2), 1)
}

func TestNewsOfAFetchThatCrossesItsDiscardIsIgnored(t *testing.T) {
	for name, news := range map[string]func(*rig){
		"fetched":     func(r *rig) { r.Fetched(1000, 99) },
		"failed":      func(r *rig) { r.FetchFailed(1000, "reset", true) },
		"unreachable": func(r *rig) { r.Unreachable(1000, true) },
		"grow":        func(r *rig) { r.Grow(1000, 5000, true) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1000, 1)
			r.job(policy.Job{ID: 1}, r.dataset(1, 99))
			want(t, "first decision", r.Step(r.now)[0].Action, policy.Fetch)
			r.Spoiled(1000)
			news(r)
			r.finish(all)
			want(t, "tasks done", r.done(1), 1)
			want(t, "fetches after the discard", r.fetches[1000], 1)
		})
	}
}

func TestANewcomersFetchesDoNotQueueBehindABacklog(t *testing.T) {
	r := newRig(t, 1e6, 2)
	r.job(policy.Job{ID: 1, Slots: 1}, r.dataset(1, times(100, 99)...))
	plan := r.Step(r.now)
	for _, d := range plan[:10] {
		r.Fetched(d.File.ID, 99)
	}
	groups := r.dataset(2, times(100, 99)...)
	for _, g := range groups {
		g[0].URLs = plan[0].File.URLs
	}
	r.job(policy.Job{ID: 2, Weight: 3}, groups)
	queue := slices.DeleteFunc(append(plan[10:], r.Step(r.now)...), func(d policy.Decision) bool { return d.Action != policy.Fetch })
	slices.SortStableFunc(queue, func(a, b policy.Decision) int { return cmp.Compare(a.Rank, b.Rank) })
	newcomers := slices.DeleteFunc(queue[:40], func(d policy.Decision) bool { return d.File.Dataset != 2 })
	if n := len(newcomers); n < 29 || n > 32 {
		t.Errorf("a job with three times the weight has %d of the next 40 fetches", n)
	}
}

func TestTasksBehindAnyNumberOnAHostThatIsDownAreReached(t *testing.T) {
	const behind, total = 20000, 20005
	s, now := policy.New(1000, 1, 1), time.Unix(1e9, 0)
	s.AddDataset(policy.Dataset{ID: 1})
	s.AddJob(policy.Job{ID: 1, Datasets: []model.DatasetID{1}, Pooled: true})
	next, down, done, mostParked := int64(1), true, map[int64]bool{}, 0
	run := func() {
		for busy := true; busy; {
			plan := s.Step(now)
			for _, d := range plan {
				switch {
				case d.Action == policy.Fetch && down && d.File.ID <= behind:
					s.Unreachable(d.File.ID, false)
				case d.Action == policy.Fetch:
					s.Fetched(d.File.ID, d.File.Size)
				case d.Action == policy.Discard:
					s.Removed(d.File.ID)
				case d.Action == policy.Start:
					s.Finished(d.Task.TaskID, "", now)
				case d.Action == policy.Commit:
					done[d.Task.Number] = true
					s.Committed(d.Task.TaskID)
				case d.Action == policy.Reload:
					next = 1
				}
			}
			busy = len(plan) > 0
			for wanted := s.Wants(1); wanted > 0 && next <= total; next++ {
				if !done[next] {
					s.Enqueue(taskOn(next, map[bool]model.URL{true: "ftp://a", false: "ftp://b"}[next <= behind]))
					wanted--
					busy = true
				}
			}
			mostParked = max(mostParked, s.ViewJob(1).Parked)
		}
	}
	run()
	want(t, "tasks done while the host is down", len(done), total-behind)
	down = false
	s.Reachable("ftp://a")
	run()
	want(t, "tasks done in the end", len(done), total)
	if mostParked > behind/2 {
		t.Errorf("%d tasks were held in memory", mostParked)
	}
}

func TestTasksOfManyFilesAreParkedInSmallerNumbers(t *testing.T) {
	const tasks, filesEach = 300, 200
	s, now := policy.New(1e9, 1, 1), time.Unix(1e9, 0)
	s.AddDataset(policy.Dataset{ID: 1})
	s.AddJob(policy.Job{ID: 1, Datasets: []model.DatasetID{1}, Pooled: true})
	for n := range int64(tasks) {
		task := taskOn(n+1, "ftp://a")
		for i := range int64(filesEach - 1) {
			task.Files = append(task.Files, taskOn((n+1)*1000+i, "ftp://a").Files...)
		}
		s.Enqueue(task)
		for plan := s.Step(now); len(plan) > 0; plan = s.Step(now) {
			for _, d := range plan {
				switch d.Action {
				case policy.Fetch:
					s.Unreachable(d.File.ID, false)
				case policy.Discard:
					s.Removed(d.File.ID)
				default:
					t.Fatalf("%v: %s", d.Action, d.Why)
				}
			}
		}
	}
	if parked := s.ViewJob(1).Parked; parked == 0 || parked*filesEach > 10_000 {
		t.Errorf("%d tasks of %d files are held in memory", parked, filesEach)
	}
}

func taskOn(n int64, host model.URL) model.Task {
	file := model.File{ID: model.FileID(n), Dataset: 1, Size: 99, URLs: []model.URL{host}}
	return model.Task{TaskID: model.TaskID{Job: 1, Number: n}, Position: n, Files: []model.File{file}}
}

func TestOldFailuresDoNotHaltARepeatedRunAndNewOnesDo(t *testing.T) {
	const old = 30
	s, now := policy.New(1000, 1, 1), time.Unix(1e9, 0)
	s.AddDataset(policy.Dataset{ID: 1})
	s.AddJob(policy.Job{ID: 1, Datasets: []model.DatasetID{1}, Pooled: true})
	for n := range int64(100) {
		task := taskOn(n+1, "ftp://a")
		if n < old {
			task.Tries = 1
		}
		s.Enqueue(task)
	}
	failed := 0
	for plan := s.Step(now); len(plan) > 0; plan = s.Step(now) {
		for _, d := range plan {
			switch d.Action {
			case policy.Fetch:
				s.FetchFailed(d.File.ID, "404", true)
			case policy.Discard:
				s.Removed(d.File.ID)
			case policy.Commit:
				failed++
				want(t, "a failed fetch counts as a try", d.Tries, 1)
				s.Committed(d.Task.TaskID)
			default:
			}
		}
	}
	want(t, "tasks tried", failed, old+20)
}

func TestSharedFilesDoNotShrinkTheStock(t *testing.T) {
	r := newRig(t, 1e6, 1)
	r.AddDataset(policy.Dataset{ID: 2, Resident: true})
	shared := make([]model.File, 1000)
	for i := range shared {
		shared[i] = model.File{ID: model.FileID(2000 + i), Dataset: 2, Size: 1, URLs: []model.URL{"ftp://b"}}
	}
	groups := r.dataset(1, times(200, 99)...)
	r.AddJob(policy.Job{ID: 1, Datasets: []model.DatasetID{1, 2}, Pooled: true})
	r.Share(1, shared)
	for i, files := range groups {
		r.Enqueue(model.Task{TaskID: model.TaskID{Job: 1, Number: int64(i + 1)}, Position: int64(i), Files: files})
	}
	r.settle()
	want(t, "files staged", len(r.staged), 1000+200)
}
