package policy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

// TestChaos runs random sites to their end, with everything that is under way
// finishing in any order. SLUICE_SEED=N replays one and prints its history.
func TestChaos(t *testing.T) {
	first, last := 1, 400
	if os.Getenv("SLUICE_SOAK") != "" {
		last = 10000
	}
	if seed, err := strconv.Atoi(os.Getenv("SLUICE_SEED")); err == nil {
		first, last = seed, seed
	}
	failures := 0
	for seed := first; seed <= last && failures < 10; seed++ {
		w := newWorld(seed, first == last)
		if err := w.run(); err != nil {
			failures++
			t.Errorf("SLUICE_SEED=%d: %v\n%s", seed, err, &w.history)
		}
	}
}

// In these rare worlds, an evicted task is first in line for the space that it has lost, or can evict the task that took it.
func TestTasksDoNotEvictEachOtherWithoutEnd(t *testing.T) {
	for _, seed := range []int{1284, 1382, 2120, 3753, 5120, 6545, 7492} {
		if err := newWorld(seed, false).run(); err != nil {
			t.Errorf("SLUICE_SEED=%d: %v", seed, err)
		}
	}
}

// In this world, an ordered job has staged a task behind one whose host is down, and another job needs that space.
func TestATaskThatCannotStartGivesUpItsSpace(t *testing.T) {
	if err := newWorld(955, false).run(); err != nil {
		t.Error(err)
	}
}

func TestChaosReplays(t *testing.T) {
	for seed := range 20 {
		a, b := newWorld(seed, true), newWorld(seed, true)
		_, _ = a.run(), b.run()
		if a.history.String() != b.history.String() {
			t.Errorf("two runs of seed %d differ", seed)
		}
	}
}

// A world is all that surrounds a site: servers, a disk, processes and a journal.
type world struct {
	*rand.Rand
	site    *Site
	now     time.Time
	pending []event
	pace    [kinds]float64 // how likely each kind of event is to come next
	faults  int            // how many more may strike

	budget, room, leastBudget model.Bytes
	slots                     int
	bounds                    bounds
	writers                   bool // some tasks write more than their jobs have declared
	isNode                    bool // tasks may be taken back, to run somewhere else
	quotas                    map[string]model.Bytes
	down                      map[string]bool
	tapeHost                  string // the origin that has tape, if any has
	datasets                  []*mockDataset
	files                     []*mockFile
	windows                   []*mockFile
	jobs                      []*mockJob

	verbose bool
	history strings.Builder
}

type kind int

const (
	network kind = iota
	slowNetwork
	deletion
	process
	journal
	listing
	tapeDrive
	repair
	lateRepair // only once nothing else can happen
	kinds
)

type event struct {
	kind kind
	fire func()
}

type violation struct{ error }

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation{fmt.Errorf(format, args...)})
	}
}

func (w *world) log(format string, args ...any) {
	if w.verbose {
		fmt.Fprintf(&w.history, format+"\n", args...)
	}
}

func (w *world) later(k kind, fire func()) { w.pending = append(w.pending, event{k, fire}) }
func (w *world) oneIn(n int) bool          { return w.IntN(n) == 0 }

func pick[T any](w *world, among ...T) T { return among[w.IntN(len(among))] }

func (w *world) run() (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = cause
		default:
			if w.verbose {
				fmt.Print(&w.history)
				panic(cause)
			}
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	w.open()
	for steps := 0; ; steps++ {
		w.require(steps < 50000, "the site goes round in circles")
		if w.step() {
			continue
		}
		if len(w.pending) == 0 && !slices.ContainsFunc(w.jobs, func(j *mockJob) bool { return !j.removed }) {
			w.checkEnd()
			return nil
		}
		if w.oneIn(10) && w.settleDeletions() {
			continue
		}
		w.require(w.happen(), "the site hangs: %s", w)
		for w.oneIn(3) {
			w.fireOne()
		}
		if w.faults > 0 && w.oneIn(12) {
			w.faults--
			w.strike()
		}
	}
}

// happen lets the next thing happen, if anything can.
func (w *world) happen() bool {
	w.now = w.now.Add(time.Duration(w.IntN(50)) * time.Millisecond)
	if w.oneIn(30) {
		w.now = w.now.Add(slowAfter)
	}
	if w.fireOne() {
		return true
	}
	if at := w.site.Wake(); !at.IsZero() {
		w.now = at
		return true
	}
	if len(w.pending) == 0 {
		return false
	}
	w.checkOnlyTheHeldWait()
	w.fire(w.IntN(len(w.pending)))
	return true
}

// settleDeletions lets nothing happen but deletions, as in a silent outage, and says whether there were any.
// The site must come to rest, or it would order and evict the same files until something arrived.
func (w *world) settleDeletions() (fired bool) {
	for round := 0; ; round++ {
		i := slices.IndexFunc(w.pending, func(e event) bool { return e.kind == deletion })
		if i < 0 {
			return round > 0
		}
		w.require(round < 1000, "the site evicts without end: %s", w)
		w.fire(i)
		for w.step() {
			continue
		}
	}
}

func (w *world) fireOne() bool {
	chosen, total := -1, 0.0
	for i, e := range w.pending {
		total += w.pace[e.kind]
		if w.Float64()*total < w.pace[e.kind] {
			chosen = i
		}
	}
	if chosen >= 0 {
		w.fire(chosen)
	}
	return chosen >= 0
}

func (w *world) fire(i int) {
	e := w.pending[i]
	w.pending = slices.Delete(w.pending, i, i+1)
	e.fire()
}

// step does what the engine does on waking, and reports whether it must step again at once.
func (w *world) step() (again bool) {
	before := w.holdings()
	plan := w.site.Step(w.now)
	for _, d := range plan {
		w.carryOut(d)
	}
	w.checkSpace(before)
	if err := w.site.audit(); err != nil {
		panic(violation{err})
	}
	visited := slices.Collect(w.site.Visited())
	for _, j := range w.jobs {
		switch {
		case j.removed || !slices.Contains(visited, j.ID) && !j.changed:
		case (j.stopped || j.allLoaded) && w.site.Idle(j.ID):
			w.log("remove job %d", j.ID)
			w.site.RemoveJob(j.ID)
			j.removed, again = true, true
		default:
			w.load(j)
			again = w.prefetch(j) || again
		}
		j.changed = false
	}
	return again
}

// String describes the site, and is costly enough to be left until a check has failed.
func (w *world) String() (text string) {
	for _, j := range w.jobs {
		if !j.removed {
			text += fmt.Sprintf("job %d %+v; ", j.ID, w.site.ViewJob(j.ID))
		}
	}
	return text + fmt.Sprintf("%+v", w.site.View())
}
