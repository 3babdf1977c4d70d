package store_test

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A planFixture is a journal with one dataset, and one job whose plan is open.
type planFixture struct {
	t *testing.T
	*store.Store
	listing store.Listing
	plan    store.Plan
}

func newPlanFixture(t *testing.T) *planFixture {
	t.Helper()
	f := &planFixture{t: t}
	var err error
	f.Store, err = store.Open(t.Context(), filepath.Join(t.TempDir(), "journal"), store.Options{})
	f.must(err)
	t.Cleanup(func() { _ = f.Close() })
	f.listing.Dataset, err = f.SaveDataset(t.Context(), model.Dataset{})
	f.must(err)
	f.plan.Job, err = f.SaveJob(t.Context(), store.JobRecord{Job: model.Job{JobSpec: model.JobSpec{Name: "job"}}, State: model.JobRunning})
	f.must(err)
	f.newPass()
	return f
}

func (f *planFixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *planFixture) newPass() {
	f.t.Helper()
	var err error
	f.plan, _, err = f.OpenPlan(f.t.Context(), f.plan.Job, true)
	f.must(err)
}

func identityOf(n int) store.Identity { return store.Identity{byte(n >> 8), byte(n), 1} }

// plannedTask has the file and the identity that go with its number.
func plannedTask(number int) *store.PlannedTask {
	return &store.PlannedTask{Identity: identityOf(number), Number: int64(number), Inputs: []store.Input{{File: model.FileID(number)}}}
}

// save gives tasks their positions and saves them. It checks the job's counts, and the change that is reported.
func (f *planFixture) save(want model.TaskCounts, tasks ...*store.PlannedTask) {
	f.t.Helper()
	before, err := f.Job(f.t.Context(), "job")
	f.must(err)
	for _, t := range tasks {
		f.plan.End++
		t.Position = f.plan.End
	}
	added, err := f.SavePlan(f.t.Context(), f.plan, tasks)
	f.must(err)
	after, err := f.Job(f.t.Context(), "job")
	f.must(err)
	if after.Tasks != want || before.Tasks.Plus(added) != want {
		f.t.Fatalf("the counts went from %+v to %+v, reported as %+v; want %+v", before.Tasks, after.Tasks, added, want)
	}
}

func (f *planFixture) finish(numbers ...int64) {
	f.t.Helper()
	batch := store.Batch{Time: time.Now()}
	for _, number := range numbers {
		batch.Ends = append(batch.Ends, store.TaskEnd{TaskID: model.TaskID{Job: f.plan.Job, Number: number}, Tries: 1})
	}
	f.must(f.Commit(f.t.Context(), &batch))
}

func TestAPlansCountsFollowItsTasks(t *testing.T) {
	f := newPlanFixture(t)
	rejected := plannedTask(4)
	rejected.Problem = "it names no file"
	f.save(model.TaskCounts{Total: 4, Failed: 1}, plannedTask(1), plannedTask(2), plannedTask(3), rejected)
	f.finish(1, 2)

	f.newPass()
	kept, changed, neverRun := plannedTask(1), plannedTask(2), plannedTask(3)
	kept.Unchanged, neverRun.Unchanged = true, true
	f.save(model.TaskCounts{Total: 3, Done: 1}, kept, changed, neverRun)

	reopened := plannedTask(1)
	reopened.Reopens = true
	f.save(model.TaskCounts{Total: 3}, reopened)

	replacing := plannedTask(5)
	replacing.Identity, replacing.Replaces = identityOf(3), 3
	f.save(model.TaskCounts{Total: 4}, replacing)
	known, err := f.KnownTasks(t.Context(), f.plan.Job, []store.Identity{identityOf(3), identityOf(4), identityOf(9)})
	if err != nil || len(known) != 2 || known[identityOf(3)].Number != 5 || known[identityOf(3)].Ended || !known[identityOf(4)].Ended {
		t.Errorf("known = %+v, %v", known, err)
	}

	f.plan.Projected = 100
	f.save(model.TaskCounts{Total: 104})
	f.plan.Projected = 99
	f.save(model.TaskCounts{Total: 104}, plannedTask(6))
	if f.newPass(); f.plan.Projected != 0 || f.plan.Start != f.plan.End {
		t.Errorf("a new pass begins as %+v", f.plan)
	}

	f.must(f.DeleteJob(t.Context(), f.plan.Job))
	if _, err := f.SavePlan(t.Context(), f.plan, nil); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("saving the plan of a removed job gives %v", err)
	}
}

func TestAnOutputBelongsToATaskThatIsDoneOrInThisPass(t *testing.T) {
	f := newPlanFixture(t)
	outputs := []store.Identity{identityOf(101), identityOf(102), identityOf(103)}
	done, dropped := plannedTask(1), plannedTask(2)
	done.Output, dropped.Output = &outputs[0], &outputs[1]
	f.save(model.TaskCounts{Total: 2}, done, dropped)
	f.finish(1)
	f.newPass()
	if got, err := f.Writers(t.Context(), f.plan, outputs); err != nil || !reflect.DeepEqual(got, map[store.Identity]int64{outputs[0]: 1}) {
		t.Errorf("writers = %v, %v", got, err)
	}

	f.must(f.SaveOwnPaths(t.Context(), "job", outputs[2:]))
	f.must(f.SaveOwnPaths(t.Context(), "another", outputs[1:]))
	want := map[store.Identity]bool{outputs[0]: true, outputs[2]: true}
	if got, err := f.OwnPaths(t.Context(), "job", outputs); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("own paths = %v, %v", got, err)
	}
}

func TestABatchRemembersItsMembersAndThatItWasDone(t *testing.T) {
	f := newPlanFixture(t)
	inputs := []store.Input{{File: 1}, {File: 2, Role: model.Role{Dir: "a b/%?", Column: "c/d"}}, {File: 3, Role: model.Role{Sidecar: true}}}
	ids := []store.Identity{identityOf(11), identityOf(12)}
	batch := plannedTask(1)
	batch.Inputs = inputs
	batch.Members = []store.Member{{Identity: ids[0], Inputs: inputs[:1], New: true}, {Identity: ids[1], Inputs: inputs[1:], New: true}}
	f.save(model.TaskCounts{Total: 1}, batch)
	members, err := f.Members(t.Context(), f.plan.Job, ids)
	second := members[ids[1]]
	if err != nil || second.Offset != 1 || !slices.Equal(second.Inputs, inputs[1:]) || second.Batch.EverDone {
		t.Fatalf("the second member is %+v, %v", second, err)
	}

	f.finish(1)
	f.newPass()
	batch.Inputs, batch.Members = inputs[1:], nil
	f.save(model.TaskCounts{Total: 1}, batch)
	members, err = f.Members(t.Context(), f.plan.Job, ids)
	if second = members[ids[1]]; err != nil || len(members) != 1 || second.Offset != 0 || !second.Batch.EverDone {
		t.Errorf("once the first has been dropped, the members are %+v, %v", members, err)
	}
}

func TestHeldFragmentsComeBackInOrderUntilTheNextPass(t *testing.T) {
	f := newPlanFixture(t)
	fragment := func(group int, content string, planned bool) store.HeldFragment {
		return store.HeldFragment{Identity: identityOf(group), ShuffleKey: 1<<63 + uint64(group), Planned: planned, Content: []byte(content)}
	}
	f.must(f.Hold(t.Context(), f.plan.Job, []store.HeldFragment{fragment(2, "a", false), fragment(1, "b", false)}))
	f.must(f.Hold(t.Context(), f.plan.Job, []store.HeldFragment{fragment(2, "c", false), fragment(3, "d", true)}))
	contents := func(withPlanned bool) (all string) {
		orders, err := f.HeldOrders(t.Context(), f.plan.Job, withPlanned)
		f.must(err)
		slices.SortFunc(orders, func(a, b store.HeldOrder) int { return int(a.Ref.ID() - b.Ref.ID()) })
		for _, o := range orders {
			fragments, err := f.HeldByRef(t.Context(), []store.HeldRef{o.Ref})
			f.must(err)
			all += fmt.Sprint(o.ShuffleKey - 1<<63)
			for _, fragment := range fragments {
				all += string(fragment.Content)
			}
		}
		return all
	}
	if unplanned, all := contents(false), contents(true); unplanned != "2ac1b" || all != "2ac1b3d" {
		t.Errorf("it holds %s, and with the planned one %s", unplanned, all)
	}
	if f.newPass(); contents(true) != "" {
		t.Error("a new pass still holds fragments")
	}
}

// There are more files than one statement takes, so all of its lengths are used.
func TestFilesAreFoundBeforeAndAfterTheyAreIndexed(t *testing.T) {
	f := newPlanFixture(t)
	const count = 280
	first, err := f.ReserveFileIDs(t.Context(), count)
	f.must(err)
	var files []*store.FileRecord
	var ids []model.FileID
	var identities []store.Identity
	for i := range count {
		file := model.File{
			ID: first + model.FileID(i), Dataset: f.listing.Dataset, Position: int64(i + 1), Path: "a\xff", Size: 3,
			URLs: []model.URL{"http://h/a", "ftp://m/a"}, Declared: i%3 == 1, Listed: i%3 == 2,
		}
		if i%2 == 0 {
			file.Modified = time.Unix(1e9, 5).UTC()
		}
		files = append(files, &store.FileRecord{File: file, Identity: identityOf(i), Tag: "tag", Token: store.TokenHistory(i % 4)})
		ids, identities = append(ids, file.ID), append(identities, identityOf(i))
	}
	f.listing.End, f.listing.Recent = count+1, first
	f.must(f.SaveListing(t.Context(), f.listing, files, []byte("page")))
	check := func(indexed []store.Identity, recent []model.FileID) {
		t.Helper()
		known, err := f.KnownFiles(t.Context(), f.listing.Dataset, indexed, recent)
		f.must(err)
		for _, want := range files {
			if got := known[want.Identity]; !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	}
	if recent, err := f.RecentFiles(t.Context(), f.listing); err != nil || len(recent) != count {
		t.Errorf("%d files are recent, %v", len(recent), err)
	}
	check(nil, ids)
	f.must(f.IndexFiles(t.Context(), f.listing))
	check(identities, nil)

	if page, found, err := f.NextPage(t.Context(), f.listing.Dataset, 0, f.listing.End); err != nil || !found || string(page.Content) != "page" {
		t.Errorf("the first page is %q, %v", page.Content, err)
	}
	f.listing.Start = f.listing.End
	f.must(f.SaveListing(t.Context(), f.listing, nil, nil))
	_, found, _ := f.NextPage(t.Context(), f.listing.Dataset, 0, math.MaxInt64)
	if current, err := f.Files(t.Context(), f.listing.Dataset, 0, count); err != nil || found || len(current) > 0 {
		t.Errorf("a new pass has %d files, and a page: %v; %v", len(current), found, err)
	}
}
