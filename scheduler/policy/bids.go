package policy

import (
	"cmp"
	"slices"
)

// A bid is a job's request to admit the head of its queue.
type bid struct {
	*task
	// A pressing task is its job's oldest, and the job is due a slot.
	pressing bool
}

// compare puts pressing tasks first, oldest first. Then come the accounts that hold the least, and their jobs that do.
func (a bid) compare(b bid) int {
	switch {
	case a.pressing && b.pressing:
		return cmp.Compare(a.queuedAt, b.queuedAt)
	case a.pressing:
		return -1
	case b.pressing:
		return 1
	case a.job.account != b.job.account:
		// A share is seldom a whole number of tasks, so accounts take turns at the odd one.
		x, y := a.job.account, b.job.account
		return cmp.Or(cmp.Compare(x.share(0), y.share(0)), cmp.Compare(x.served, y.served), cmp.Compare(a.queuedAt, b.queuedAt))
	}
	return cmp.Or(cmp.Compare(a.job.share(0), b.job.share(0)), cmp.Compare(a.queuedAt, b.queuedAt))
}

// A bidQueue holds the accounts that have bids. Each keeps its own in order,
// because the order between accounts changes with every task that is admitted.
type bidQueue []*account

func (q *bidQueue) push(b bid) {
	a := b.job.account
	if len(a.bids) == 0 {
		*q = append(*q, a)
	}
	i, _ := slices.BinarySearchFunc(a.bids, b, bid.compare)
	a.bids = slices.Insert(a.bids, i, b)
}

// pop removes the first bid. The queue must not be empty.
func (q *bidQueue) pop() bid {
	a := slices.MinFunc(*q, func(a, b *account) int { return a.bids[0].compare(b.bids[0]) })
	first := a.bids[0]
	a.bids = a.bids[1:]
	if len(a.bids) == 0 {
		*q = without(*q, a)
	}
	return first
}

func (q *bidQueue) clear() {
	for _, a := range *q {
		a.bids = nil
	}
}
