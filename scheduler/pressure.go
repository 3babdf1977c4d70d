package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// After a write has found no space, reservations are held down for a time between these bounds.
const minBackoff, maxBackoff = time.Second, 30 * time.Second

// diskPressure tells the policy how much of the budget the disk can really take.
// Free space can be read. A quota shows only when a write fails, so a ceiling
// is set then, and lifted step by step.
type diskPressure struct {
	dir    string
	policy *policy.Site
	post   func(func())

	capacity model.Bytes // what was reserved or free at the last reading
	full     bool        // the disk had no room at the last reading
	limited  bool        // the ceiling applies
	ceiling  model.Bytes
	liftAt   time.Time
	backoff  time.Duration
}

func newDiskPressure(dir string, disk cleanup.Disk, site *policy.Site, post func(func())) *diskPressure {
	p := &diskPressure{dir: dir, policy: site, post: post}
	p.noteReading(disk)
	return p
}

// watch reads the free space every second. It runs beside the loop, since a network filesystem may be slow to answer.
func (p *diskPressure) watch(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		disk, err := cleanup.DiskAt(p.dir)
		p.post(func() {
			if err == nil {
				p.noteReading(disk)
			}
			p.liftCeiling(time.Now())
			p.apply()
		})
	}
}

// noteReading takes all that is reserved to be written already, and so errs toward a failed write.
func (p *diskPressure) noteReading(disk cleanup.Disk) {
	p.full = disk.Size > 0 && disk.LooksFull() // Some FUSE file systems report no size at all.
	p.capacity = max(0, p.policy.View().Used+disk.Free-disk.Margin())
}

func (p *diskPressure) liftCeiling(now time.Time) {
	if p.limited && now.After(p.liftAt) {
		p.ceiling = 2*p.ceiling + 1<<20
		p.limited = p.ceiling < p.policy.View().Budget
	}
}

// room is the most that may be reserved just now, if the budget allows.
func (p *diskPressure) room() model.Bytes {
	if p.limited {
		return min(p.capacity, p.ceiling)
	}
	return p.capacity
}

func (p *diskPressure) apply() { p.policy.SetRoom(p.room()) }

// onNoSpace answers a write that found no space, by holding to what has been staged whole.
func (p *diskPressure) onNoSpace(now time.Time) {
	if p.limited && now.Before(p.liftAt) {
		return // the writes that were under way all fail together
	}
	if now.Sub(p.liftAt) > 2*maxBackoff {
		p.backoff = 0
	}
	p.backoff = min(maxBackoff, max(minBackoff, 2*p.backoff))
	p.liftAt = now.Add(p.backoff)
	p.limited = true
	p.ceiling = p.policy.StagedWhole()
	p.apply()
}
