package policy

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/model"
)

// A bid is a job's request to admit the head of its queue.
type bid struct {
	*task
	// A pressing task is its job's oldest, and the job is due a slot.
	pressing bool
	// isPromised says that space has been freed for the task. If others could bid first, a
	// task that it has evicted might take that space again, only to be evicted again.
	isPromised bool
	// size is about the space that the task needs, and fairShare what an account of weight 1 is due. Both are zero without rivals.
	size, fairShare model.Bytes
}

func (s *Site) newBid(t *task) bid {
	b := bid{task: t, pressing: s.pressing(t), isPromised: t == s.promised}
	if s.hasRivals(t.job.account) {
		b.size = s.likelySpace(t)
		b.fairShare = s.disk.cap / model.Bytes(s.spaceWeights)
	}
	return b
}

// accountShare is the space that the bid's account holds, for its weight. A share is seldom a whole number
// of tasks, so all accounts whose next task would take them past it count as level, and take turns at that task.
func (b bid) accountShare() model.Bytes {
	a := b.job.account
	if a.share(b.size) > b.fairShare {
		return max(a.share(0), b.fairShare)
	}
	return a.share(0)
}

// compare puts a promised task first, and then pressing tasks, oldest first.
// Then come the accounts that hold the least, and their jobs that do.
func (b bid) compare(other bid) int {
	switch {
	case b.isPromised:
		return -1
	case other.isPromised:
		return 1
	case b.pressing && other.pressing:
		return cmp.Compare(b.queuedAt, other.queuedAt)
	case b.pressing:
		return -1
	case other.pressing:
		return 1
	case b.job.account != other.job.account:
		x, y := b.job.account, other.job.account
		return cmp.Or(cmp.Compare(b.accountShare(), other.accountShare()), cmp.Compare(x.served, y.served), cmp.Compare(b.queuedAt, other.queuedAt))
	}
	return cmp.Or(cmp.Compare(b.job.share(0), other.job.share(0)), cmp.Compare(b.queuedAt, other.queuedAt))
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
