package tasksearch

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	// tasksPerBlock keeps each read of the journal short, and leaves little to read again as a job grows.
	tasksPerBlock = 8192
	// maxCachedBytes bounds the names of all jobs. Those beyond it are read at every search.
	maxCachedBytes = 256 << 20
	// keepNamesFor is how long names stay in memory after the last search.
	keepNamesFor = 10 * time.Minute
)

// A nameCache holds the names of the tasks of jobs that have been searched lately.
type nameCache struct {
	journal *store.Store

	// mu is held while a block is read, so that two searches do not both read it.
	mu     sync.Mutex
	blocks map[blockID]block
	bytes  int
	expiry *time.Timer
}

type blockID struct {
	job   model.JobID
	after int64 // its tasks have the next tasksPerBlock numbers
}

type block struct {
	// names is as store.TaskNames gives it, in lower case.
	names string
	// readFrom is the plan as it stood just before the names were read.
	readFrom store.PlanExtent
}

func newNameCache(journal *store.Store) *nameCache {
	return &nameCache{journal: journal, blocks: map[blockID]block{}}
}

// find returns the numbers of the plan's tasks whose names hold a text that is in lower case.
func (c *nameCache) find(ctx context.Context, plan store.PlanExtent, text string) (numbers []int64, err error) {
	if strings.ContainsAny(text, "\t\n") {
		return nil, nil // It could match only across two names.
	}
	for after := int64(0); after < plan.Numbers; after += tasksPerBlock {
		names, err := c.read(ctx, plan, blockID{plan.Job, after})
		if err != nil {
			return nil, err
		}
		if strings.Contains(names, text) {
			numbers = appendMatches(numbers, names, text)
		}
	}
	return numbers, nil
}

func appendMatches(numbers []int64, lines, text string) []int64 {
	for line := range strings.Lines(lines) {
		digits, names, _ := strings.Cut(line, "\t")
		if strings.Contains(names, text) {
			number, _ := strconv.ParseInt(digits, 10, 64) // The journal has written it from an integer.
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (c *nameCache) read(ctx context.Context, plan store.PlanExtent, id blockID) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expiry == nil {
		c.expiry = time.AfterFunc(keepNamesFor, c.clear)
	}
	c.expiry.Reset(keepNamesFor)
	if cached, found := c.blocks[id]; found && cached.isCurrent(plan, id) {
		return cached.names, nil
	}
	names, err := c.journal.TaskNames(ctx, plan, id.after, id.after+tasksPerBlock)
	if err != nil {
		return "", err
	}
	names = strings.ToLower(names)
	c.keep(id, block{names, plan})
	return names, nil
}

// isCurrent relies on a job's first plan only adding tasks. A later one may take up tasks of any number.
func (b block) isCurrent(plan store.PlanExtent, id blockID) bool {
	unchanged := b.readFrom.Start == plan.Start && b.readFrom.End == plan.End
	wasFull := b.readFrom.Numbers >= id.after+tasksPerBlock
	return unchanged || plan.Start == 0 && wasFull
}

// keep makes room, if it must, by dropping the names of other jobs.
func (c *nameCache) keep(id blockID, b block) {
	c.bytes -= len(c.blocks[id].names)
	delete(c.blocks, id)
	if c.bytes+len(b.names) > maxCachedBytes {
		maps.DeleteFunc(c.blocks, func(other blockID, _ block) bool { return other.job != id.job })
		c.bytes = 0
		for _, kept := range c.blocks {
			c.bytes += len(kept.names)
		}
	}
	if c.bytes+len(b.names) <= maxCachedBytes {
		c.blocks[id] = b
		c.bytes += len(b.names)
	}
}

func (c *nameCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.blocks)
	c.bytes = 0
	if c.expiry != nil {
		c.expiry.Stop()
	}
}
