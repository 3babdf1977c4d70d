package local

import (
	"bytes"
	"fmt"
	"hash/crc64"
	"slices"
	"syscall"
	"time"

	processes "github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// EndSurvivors kills the processes that tasks of the site have started, and
// waits until they are gone. It is for a site's owner, before it runs anything.
func EndSurvivors(siteID string) error { return killMarked(siteMark(siteID)) }

// siteMark begins an entry of the environment. Each site has its own
// variable, so a task that runs Sluice hands both marks on.
func siteMark(siteID string) string {
	return fmt.Sprintf("SLUICE_SITE_%016X=", crc64.Checksum([]byte(siteID), crc64.MakeTable(crc64.ECMA)))
}

// running is a process that has not exited.
type running struct{ pid, group, session int }

// bears says whether an entry of the process's environment begins with mark.
func (p running) bears(mark string) bool {
	environment, entry := environmentOf(p.pid), []byte("\x00"+mark)
	return bytes.HasPrefix(environment, entry[1:]) || bytes.Contains(environment, entry)
}

func killMarked(mark string) error {
	return killGroups(map[int]bool{}, func(p running) bool { return p.bears(mark) })
}

// findGroups adds to groups each process group that has in it a chosen process, or a
// child of one of theirs in the same session. It returns the members of them all.
func findGroups(groups map[int]bool, chosen func(running) bool) (members []int, err error) {
	pids, err := processIDs()
	if err != nil {
		return nil, fmt.Errorf("look for processes that tasks have left: %w", err)
	}
	var rest []running
	own := syscall.Getpgrp()
	for _, pid := range pids {
		group, err := unix.Getpgid(pid)
		session, _ := unix.Getsid(pid) // it fails only if the process has just gone
		if p := (running{pid, group, session}); err == nil && group != own {
			if rest = append(rest, p); !groups[group] && chosen(p) {
				groups[group] = true
			}
		}
	}
	sessions := map[int]bool{}
	for before := -1; before != len(rest); {
		before = len(rest)
		rest = slices.DeleteFunc(rest, func(p running) bool {
			if !groups[p.group] && (!sessions[p.session] || !slices.Contains(members, p.parent())) {
				return false
			}
			groups[p.group], sessions[p.session], members = true, true, append(members, p.pid)
			return true
		})
	}
	return members, nil
}

func (p running) parent() int {
	parent, _ := (&processes.Process{Pid: int32(p.pid)}).Ppid() // it has none once it has gone
	return int(parent)
}

// killGroups kills the groups and all that findGroups adds, and looks again until none has forked in the meantime.
func killGroups(groups map[int]bool, chosen func(running) bool) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		members, err := findGroups(groups, chosen)
		survivor := 0
		for _, pid := range members {
			if !isZombie(pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				survivor = pid
			}
		}
		if survivor == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d, which a task started, does not die: see what it waits for with ps -l %[1]d", survivor)
		}
	}
}
