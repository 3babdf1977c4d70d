package local

import (
	"fmt"
	"hash/crc64"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// markPrefix begins the name of the variable by which a site knows the processes of its tasks.
const markPrefix = "SLUICE_SITE_"

// siteMark begins an entry of the environment. Each site has its own
// variable, so a task that runs Sluice hands both marks on.
func siteMark(siteID string) string {
	return fmt.Sprintf("%s%016X=", markPrefix, crc64.Checksum([]byte(siteID), crc64.MakeTable(crc64.ECMA)))
}

// EndSurvivors kills the processes that tasks of the site have started, and
// waits until they are gone. It is for a site's owner, before it runs anything.
func EndSurvivors(siteID string) error { return killMarked(siteMark(siteID)) }

type processInfo struct {
	pid, parent, group, session int
	zombie                      bool
}

// marks returns the entries of the process's environment that a site has put there.
func (p processInfo) marks() (marks []string) {
	for entry := range strings.SplitSeq(string(environmentOf(p.pid)), "\x00") {
		if strings.HasPrefix(entry, markPrefix) {
			marks = append(marks, entry)
		}
	}
	return marks
}

// A processTable has the machine's processes as one scan found them, bar those of Sluice's own group.
type processTable struct {
	all                          []processInfo
	byGroup, bySession, byParent map[int][]processInfo
	// inOwnSessionByMark has those in Sluice's own session. One that has left it is a daemon, and outlives its task.
	inOwnSessionByMark func() map[string][]processInfo
}

// lastScan is shared by all who are stopping tasks. With a scan each, stopping N tasks would cost N².
var lastScan struct {
	sync.Mutex
	table        *processTable
	began, ended time.Time
}

// currentProcesses returns a table that was read after the call began.
func currentProcesses() (*processTable, error) {
	asked := time.Now()
	lastScan.Lock()
	defer lastScan.Unlock()
	if lastScan.began.After(asked) {
		return lastScan.table, nil
	}
	// A rest as long as the last scan lets more callers gather, and bounds the share of a CPU that scans take.
	rest := min(lastScan.ended.Sub(lastScan.began), time.Second)
	time.Sleep(time.Until(lastScan.ended.Add(rest)))

	began := time.Now()
	table, err := scanProcesses()
	if err != nil {
		return nil, fmt.Errorf("look for processes that tasks have left: %w", err)
	}
	lastScan.table = table
	lastScan.began = began
	lastScan.ended = time.Now()
	return table, nil
}

func scanProcesses() (*processTable, error) {
	pids, err := processIDs()
	if err != nil {
		return nil, err
	}
	t := &processTable{byGroup: map[int][]processInfo{}, bySession: map[int][]processInfo{}, byParent: map[int][]processInfo{}}
	ownGroup := syscall.Getpgrp()
	for _, pid := range pids {
		p, found := readProcess(pid)
		if !found || p.group == ownGroup {
			continue
		}
		t.all = append(t.all, p)
		t.byGroup[p.group] = append(t.byGroup[p.group], p)
		t.bySession[p.session] = append(t.bySession[p.session], p)
		t.byParent[p.parent] = append(t.byParent[p.parent], p)
	}
	t.inOwnSessionByMark = sync.OnceValue(func() map[string][]processInfo {
		ownSession, _ := unix.Getsid(0) // it cannot fail for this process
		byMark := map[string][]processInfo{}
		for _, p := range t.bySession[ownSession] {
			for _, mark := range p.marks() {
				byMark[mark] = append(byMark[mark], p)
			}
		}
		return byMark
	})
	return t, nil
}

// expand adds to groups the group of each chosen process, and then that of any child
// of a member which has stayed in its parent's session. It returns the members of them all.
func (t *processTable) expand(groups map[int]bool, chosen []processInfo) (members []processInfo) {
	for group := range groups {
		members = append(members, t.byGroup[group]...)
	}
	addGroupOf := func(p processInfo) {
		if !groups[p.group] {
			groups[p.group] = true
			members = append(members, t.byGroup[p.group]...)
		}
	}
	for _, p := range chosen {
		addGroupOf(p)
	}
	// Members grows on the way, which a range over it would miss.
	for visited := 0; visited < len(members); {
		parent := members[visited]
		visited++
		for _, child := range t.byParent[parent.pid] {
			if child.session == parent.session {
				addGroupOf(child)
			}
		}
	}
	return members
}

// killMarked kills every process with a mark that begins with prefix, and their groups.
func killMarked(prefix string) error {
	matches := func(mark string) bool { return strings.HasPrefix(mark, prefix) }
	return killGroups(map[int]bool{}, func(table *processTable) (marked []processInfo) {
		for _, p := range table.all {
			if slices.ContainsFunc(p.marks(), matches) {
				marked = append(marked, p)
			}
		}
		return marked
	})
}

// killGroups kills the groups and all that expand adds, and looks again until none has forked in the meantime.
func killGroups(groups map[int]bool, choose func(*processTable) []processInfo) error {
	deadline := time.Now().Add(30 * time.Second)
	for {
		table, err := currentProcesses()
		if err != nil {
			return err
		}
		survivor := 0
		for _, p := range table.expand(groups, choose(table)) {
			if !p.zombie && syscall.Kill(p.pid, syscall.SIGKILL) == nil {
				survivor = p.pid
			}
		}
		if survivor == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d, which a task started, does not die: see what it waits for with ps -l %[1]d", survivor)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
