package local

import (
	"bytes"
	"fmt"
	"hash/crc64"
	"syscall"
	"time"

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

func killMarked(mark string) error { return killGroups(func(p running) bool { return p.bears(mark) }) }

// killGroups kills every process group that has a chosen process in it, and looks again until none has forked in the meantime.
func killGroups(chosen func(running) bool) error {
	own, doomed := syscall.Getpgrp(), map[int]bool{}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		pids, err := processIDs()
		if err != nil {
			return fmt.Errorf("look for processes that tasks have left: %w", err)
		}
		survivor := 0
		for _, pid := range pids {
			group, err := unix.Getpgid(pid)
			session, _ := unix.Getsid(pid) // it fails only if the process has just gone
			if err != nil || group == own || !doomed[group] && !chosen(running{pid, group, session}) {
				continue
			}
			doomed[group] = true
			if !isZombie(pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				survivor = pid
			}
		}
		if survivor == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d, which a task started, does not die: see what it waits for with ps -l %[1]d", survivor)
		}
	}
}
