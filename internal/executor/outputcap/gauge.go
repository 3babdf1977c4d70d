package outputcap

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

const (
	// After a walk of the folder, the gauge rests for some multiple of the time that the walk took.
	// The rest is short if the disk has lost enough free space for the cap to have been passed.
	shortRest, longRest = 3, 50
	// noLimit is the default on a disk that does not say how much is free.
	noLimit = 1 << 62
)

// A gauge measures a folder. Walking a large one is slow, so between walks it watches the disk's free space.
type gauge struct {
	folder    string
	maxOutput func() model.Bytes

	usage     outputs.Usage
	walkedAt  time.Time
	walkCost  time.Duration
	free      model.Bytes
	knowsFree bool
	// mayHaveGrown adds up the falls in free space since the last walk.
	mayHaveGrown model.Bytes
}

// A reading is how an account stands with its cap.
type reading struct {
	used, limit model.Bytes
	// largest names the job whose folder takes the most.
	largest string
	tooDeep bool
}

func (r reading) room() model.Bytes {
	// What lies too deep to be measured could be of any size.
	if r.tooDeep {
		return -1
	}
	return r.limit - r.used
}

func (r reading) waitReason() string {
	if r.tooDeep {
		return fmt.Sprintf("waiting, as the outputs of %s have folders over %d deep: delete them", r.largest, outputs.MaxDepth)
	}
	return fmt.Sprintf("waiting for room, as the account's outputs take %v of the %v that `max_output` allows: "+
		"free some, as with `sluice get %s --delete`", r.used, r.limit, r.largest)
}

// measure walks the folder.
func (g *gauge) measure() reading {
	began := time.Now()
	g.noteFreeSpace()
	g.usage = outputs.Measure(g.folder)
	g.mayHaveGrown = 0
	g.walkedAt = time.Now()
	g.walkCost = time.Since(began)
	return g.reading()
}

// look walks the folder if that is due, and otherwise goes by the last walk.
func (g *gauge) look() reading {
	g.noteFreeSpace()
	last := g.reading()
	rest := longRest * g.walkCost
	if last.room() >= 0 && g.mayHaveGrown > last.room() {
		rest = shortRest * g.walkCost
	}
	if time.Since(g.walkedAt) >= rest {
		return g.measure()
	}
	return last
}

func (g *gauge) noteFreeSpace() {
	// Some FUSE file systems report no size at all.
	if disk, err := cleanup.DiskAt(g.folder); err == nil && disk.Size > 0 {
		g.mayHaveGrown += max(0, g.free-disk.Free)
		g.free = disk.Free
		g.knowsFree = true
	}
}

func (g *gauge) reading() reading {
	r := reading{used: g.usage.Total, limit: g.maxOutput(), largest: g.usage.Largest, tooDeep: g.usage.TooDeep}
	switch {
	case r.limit > 0:
	case g.knowsFree:
		r.limit = (r.used + g.free) / 2
	default:
		r.limit = noLimit
	}
	return r
}
