package policy_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

func TestSlotsGoByAccountHoweverManyJobsEachHas(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Every other site has space for only a few tasks of each account, and none for a task of each job.
		budget, slots := model.Bytes(1e6), 1+random.IntN(3)
		if seed%2 == 1 {
			budget = 2000
		}
		r := newRig(t, budget, slots)
		const accounts, rounds = 4, 80
		jobsOf, shares, allShares := map[string][]model.JobID{}, map[string]int{}, 0
		var lastJob model.JobID
		for i := range accounts {
			account := fmt.Sprint("account", i)
			shares[account] = 2 + random.IntN(2)
			allShares += shares[account]
			r.SetLimits(account, model.AccountLimits{Share: shares[account]})
			jobs := []int{1, 20, 1 + random.IntN(20), 12}[i]
			for range jobs {
				lastJob++
				jobsOf[account] = append(jobsOf[account], lastJob)
				r.job(policy.Job{ID: lastJob, Account: account}, r.dataset(model.DatasetID(lastJob), times(2*rounds/jobs+10, 99)...))
			}
		}
		r.finish(accounts * rounds)
		for account, jobs := range jobsOf {
			done := 0
			for _, job := range jobs {
				done += r.done(job)
			}
			due := float64(accounts * rounds * shares[account] / allShares)
			if math.Abs(float64(done)-due) > due/10 {
				t.Errorf("seed %d: %s, with %d jobs, has done %d tasks and is due %.0f", seed, account, len(jobs), done, due)
			}
		}
	}
}

func TestStockGoesByAccount(t *testing.T) {
	r := newRig(t, 8000, 2)
	for id := range model.JobID(10) {
		r.job(policy.Job{ID: id + 1, Account: "many"}, r.dataset(model.DatasetID(id+1), times(100, 99)...))
	}
	r.job(policy.Job{ID: 11, Account: "one"}, r.dataset(11, times(200, 99)...))
	r.finish(40)
	for _, account := range []string{"many", "one"} {
		if held := r.ViewAccount(account).Held; held < 3600 || held > 4400 {
			t.Errorf("%s holds %d of 8000", account, held)
		}
	}
}

func TestAnAccountKeepsToItsSlots(t *testing.T) {
	r := newRig(t, 1e6, 8)
	r.SetLimits("ann", model.AccountLimits{Slots: 3})
	r.job(policy.Job{ID: 1, Account: "ann"}, r.dataset(1, times(20, 99)...))
	r.job(policy.Job{ID: 2, Account: "ann"}, r.dataset(2, times(20, 99)...))
	r.finish(5)
	want(t, "running", len(r.running), 3)
	want(t, "reason", r.ViewJob(1).Waits, policy.NoOwnSlot)
}

func TestWhatIsHeldOfASharedDatasetCountsAgainstTheQuota(t *testing.T) {
	r := newRig(t, 10_000, 0)
	files := r.dataset(1, times(200, 99)...)
	lease := func(id model.JobID, account string, offer int) {
		r.AddJob(policy.Job{ID: id, Account: account, Datasets: []model.DatasetID{1}, Slots: 1000, OnDemand: true, Epochs: 1})
		for i, group := range files {
			r.Enqueue(model.Task{TaskID: model.TaskID{Job: id, Number: int64(i + 1)}, Position: int64(i), Files: group})
		}
		r.Offer(id, offer)
		r.settle()
	}
	r.SetLimits("ann", model.AccountLimits{Quota: 3000})
	r.SetLimits("bob", model.AccountLimits{Quota: 1000})
	lease(1, "ann", 200)
	want(t, "ann's leases", r.ViewJob(1).Running, 30)
	want(t, "the disk in use", r.View().Used, 3000)
	// Bob needs no more disk for the same files, but he could hold them for long after Ann has let go.
	lease(2, "bob", 200)
	want(t, "bob's leases", r.ViewJob(2).Running, 10)

	r.Offer(1, 30) // The worker that was waiting has given up.
	r.settle()
	want(t, "the reason", r.ViewJob(1).Waits, policy.NoQuota)
}

func TestOneSlotIsTakenBackForAnAccountThatHasNone(t *testing.T) {
	for _, c := range []struct {
		holder    string
		limits    model.AccountLimits
		reclaimed bool
	}{
		{holder: "ann", reclaimed: true},
		{holder: "ann", limits: model.AccountLimits{Slots: 4}},
		{holder: ""},
	} {
		r := newRig(t, 1e6, 4)
		r.SetLimits(c.holder, c.limits)
		r.job(policy.Job{ID: 1, Account: c.holder}, r.dataset(1, times(20, 99)...))
		r.settle()
		want(t, "slots that one account uses alone", len(r.running), 4)
		r.job(policy.Job{ID: 2, Account: "bob"}, r.dataset(2, times(20, 99)...))
		r.settle()
		if !c.reclaimed {
			want(t, "the time to wake", r.Wake(), time.Time{})
			continue
		}
		want(t, "the wait", r.Wake().Sub(r.now), 10*time.Second)
		r.now = r.Wake()
		plan, youngest := r.Step(r.now), r.running[3]
		if len(plan) != 1 || plan[0].Action != policy.Preempt || plan[0].Task.TaskID != youngest {
			t.Fatalf("the plan is %+v", plan)
		}
		r.now = r.now.Add(time.Minute) // The task is slow to stop.
		r.settle()
		r.running = slices.Delete(r.running, 3, 4)
		r.Returned(youngest, time.Time{})
		r.finish(5, 2)
		want(t, "bob's tasks", r.done(2), 5)
		want(t, "the time to wake", r.Wake(), time.Time{})
	}
}

// crowd gives fifty accounts a thousand jobs, from one to nearly forty each, on datasets that have no limits yet.
func (r *rig) crowd(tasksPerAccount int, sizesListed bool) (accountOf map[model.JobID]int) {
	accountOf = map[model.JobID]int{}
	for account := range 50 {
		jobs := 1 + account*39/50
		for range jobs {
			id := model.JobID(len(accountOf) + 1)
			accountOf[id] = account
			files := r.dataset(model.DatasetID(id), times(tasksPerAccount/jobs+20, 99)...)
			for _, group := range files[1:] {
				if !sizesListed {
					r.sizes[group[0].ID] = group[0].Size
					group[0].Size = model.UnknownSize
				}
			}
			r.Tune(model.DatasetID(id), model.Limits{})
			r.job(policy.Job{ID: id, Account: fmt.Sprint(account)}, files)
		}
	}
	return accountOf
}

func TestACrowdOfNewJobsStocksForItsSharesAndNotForEverySlot(t *testing.T) {
	r := newRig(t, 1e9, 32)
	jobs := len(r.crowd(100, true))
	r.settle()
	if fetched := len(r.fetches); fetched > 4*jobs {
		t.Errorf("%d jobs on 32 slots have fetched %d files", jobs, fetched)
	}
}

func TestScarceSpaceGoesByAccount(t *testing.T) {
	t.Run("with sizes listed", func(t *testing.T) { testScarceSpace(t, true) })
	t.Run("with sizes unknown", func(t *testing.T) { testScarceSpace(t, false) })
}

func testScarceSpace(t *testing.T, sizesListed bool) {
	t.Parallel()
	r := newRig(t, 11_000, 256) // There is room for 110 tasks, and the shares come to 60.
	for account := 0; account < 50; account += 5 {
		r.SetLimits(fmt.Sprint(account), model.AccountLimits{Share: 2})
	}
	accountOf := r.crowd(100, sizesListed)
	done := func() (byAccount [50]int) {
		for id := range r.ended {
			byAccount[accountOf[id.Job]]++
		}
		return byAccount
	}
	r.finish(400)
	before := done()
	r.finish(2400)
	for account, after := range done() {
		due := 40
		if account%5 == 0 {
			due *= 2
		}
		if got := after - before[account]; got < due-due/10 || got > due+due/10 {
			t.Errorf("account %d has done %d tasks, and is due %d", account, got, due)
		}
	}
}
