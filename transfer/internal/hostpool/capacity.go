package hostpool

import (
	"container/list"
	"errors"
	"slices"
	"syscall"
	"time"
)

const (
	// A connection may take this many descriptors: its sockets, the file that it writes, and a share for the rest of the program.
	descriptorsPerConnection = 4
	// So many connections may be idle over all hosts, or as many as one host may have.
	maxIdleConnections = 128
	// When descriptors have run out, nothing new is tried for this long.
	descriptorWait = 100 * time.Millisecond
)

// capacity keeps the connections to all hosts within the process's limit on open files.
type capacity struct {
	open, maxOpen int
	idle          list.List // of *connection, the longest idle first
	maxIdle       int
	waitUntil     time.Time
}

func newCapacity(maxStreams int) capacity {
	const usualLimit, ample = 1024, 1 << 16
	limit := syscall.Rlimit{Cur: usualLimit}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It cannot fail for this resource.
	return capacity{
		maxOpen: max(2, int(min(ample, limit.Cur))/descriptorsPerConnection),
		maxIdle: max(maxIdleConnections, multiplexedFactor*maxStreams),
	}
}

// IsOutOfDescriptors says whether err comes from a limit on open files.
func IsOutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// admit says whether a host may open a connection, after closing another host's idle one if need be.
func (c *capacity) admit(h *host, now time.Time) bool {
	if now.Before(c.waitUntil) {
		return false
	}
	limit := c.maxOpen
	if h.open() > 0 { // The rest is kept for hosts that have no connection at all.
		limit = c.maxOpen * 3 / 4
	}
	for c.open >= limit && c.idle.Len() > 0 && c.oldestIdle().host != h {
		c.closeOldestIdle()
	}
	return c.open < limit
}

// exhausted frees what descriptors it can, because something has found none.
func (c *capacity) exhausted(now time.Time) {
	c.waitUntil = now.Add(descriptorWait)
	for c.idle.Len() > 0 {
		c.closeOldestIdle()
	}
}

func (c *capacity) addIdle(conn *connection) {
	conn.idle = c.idle.PushBack(conn)
	if c.idle.Len() > c.maxIdle {
		c.closeOldestIdle()
	}
}

func (c *capacity) removeIdle(conn *connection) { c.idle.Remove(conn.idle) }

func (c *capacity) oldestIdle() *connection { return c.idle.Front().Value.(*connection) }

func (c *capacity) closeOldestIdle() {
	oldest := c.oldestIdle()
	h := oldest.host
	h.close(h.takeIdle(slices.Index(h.idle, oldest)))
}
