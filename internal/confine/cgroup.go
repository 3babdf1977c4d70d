package confine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

// Limits bound all of an account's tasks together.
type Limits struct {
	// Cgroups are the folders that PrepareCgroups has returned. Without any, there are no limits.
	Cgroups   []string
	Memory    model.Bytes
	Processes int
}

const (
	accountPrefix = "account-"
	taskPrefix    = "task-"
	// MaxCgroups is enough for version 1, which has one hierarchy for memory and another for processes.
	MaxCgroups = 2
	// killTimeout is how long killed processes have to go.
	killTimeout = 30 * time.Second
)

// A cgroup is the folder of one, in either version of the kernel's interface.
type cgroup string

func (c cgroup) file(name string) string { return filepath.Join(string(c), name) }

func (c cgroup) has(name string) bool {
	_, err := os.Stat(c.file(name))
	return err == nil
}

func (c cgroup) words(name string) []string {
	text, _ := os.ReadFile(c.file(name)) // A controller that is absent has no files.
	return strings.Fields(string(text))
}

// set writes to one of the cgroup's files, if it has that file.
func (c cgroup) set(name, value string) error {
	file, err := os.OpenFile(c.file(name), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// count returns a counter in a file of events, or zero if there is none.
func (c cgroup) count(name, event string) int {
	words := c.words(name)
	i := slices.Index(words, event)
	if i < 0 || i+1 == len(words) {
		return 0
	}
	count, _ := strconv.Atoi(words[i+1]) // The kernel has written it from an integer.
	return count
}

func (c cgroup) isVersion2() bool { return c.has("cgroup.controllers") }

// controls says whether the cgroups below c can have a controller.
func (c cgroup) controls(controller string) bool {
	if c.isVersion2() {
		return slices.Contains(c.words("cgroup.controllers"), controller)
	}
	return controller == "memory" && c.has("memory.limit_in_bytes") || controller == "pids" && c.has("pids.max")
}

// passControllersDown is needed only in version 2, where a cgroup that does so can hold no process itself.
func (c cgroup) passControllersDown() (err error) {
	for _, controller := range []string{"memory", "pids"} {
		if c.controls(controller) {
			err = errors.Join(err, c.set("cgroup.subtree_control", "+"+controller))
		}
	}
	return err
}

func (c cgroup) makeChild(name string) (cgroup, error) {
	child := cgroup(c.file(name))
	if err := os.Mkdir(string(child), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return child, nil
}

func (c cgroup) kill() {
	if c.has("cgroup.kill") && c.set("cgroup.kill", "1") == nil {
		return
	}
	_ = c.set("pids.max", "0") // Without it, remove goes on killing whatever has forked.
	for _, word := range c.words("cgroup.procs") {
		// A process in another namespace is listed as 0, which would stand for the daemon's own group.
		if pid, _ := strconv.Atoi(word); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// remove kills what is in the cgroup, and deletes it.
func (c cgroup) remove() error {
	for began := time.Now(); ; time.Sleep(time.Millisecond + time.Since(began)/8) {
		err := syscall.Rmdir(string(c))
		if err == nil || errors.Is(err, syscall.ENOENT) {
			return nil
		}
		if !errors.Is(err, syscall.EBUSY) || time.Since(began) > killTimeout {
			return fmt.Errorf("end the processes that a task has left in %s: %w", c, err)
		}
		c.kill()
	}
}

// accountCgroups has an account's cgroup in each hierarchy.
type accountCgroups []cgroup

func openAccountCgroups(account string, limits Limits) (groups accountCgroups, err error) {
	memory := strconv.FormatInt(int64(limits.Memory), 10)
	for _, parent := range limits.Cgroups {
		group, err := cgroup(parent).makeChild(accountPrefix + account)
		if err != nil {
			return nil, err
		}
		err = errors.Join(
			group.set("memory.max", memory),
			group.set("memory.limit_in_bytes", memory),
			group.set("pids.max", strconv.Itoa(limits.Processes)),
			group.passControllersDown())
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// taskCgroups has a task's cgroup in each hierarchy. They hold all that the task starts, wherever that goes.
type taskCgroups []cgroup

func (a accountCgroups) newTask() (groups taskCgroups, err error) {
	for _, parent := range a {
		group, err := parent.makeChild(taskPrefix + rand.Text())
		if err != nil {
			return groups, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// prepareToJoin arranges for a new process to be in the cgroups before its command runs. Moving it
// from outside would wait several milliseconds for a lock, so it is born there or moves itself.
// It returns the shell commands with which it does that, and a function to call once it has started.
func (t taskCgroups) prepareToJoin(attr *syscall.ProcAttr) (script string, closeFiles func(), err error) {
	var files []*os.File
	closeFiles = func() {
		for _, file := range files {
			_ = file.Close() // Nothing has been written to it here.
		}
	}
	for _, group := range t {
		isVersion2 := group.isVersion2()
		path, flags := group.file("tasks"), os.O_WRONLY
		if isVersion2 {
			path, flags = string(group), os.O_RDONLY
		}
		file, err := os.OpenFile(path, flags, 0)
		if err != nil {
			return "", closeFiles, err
		}
		files = append(files, file)
		if isVersion2 {
			startInCgroup(attr.Sys, file)
		} else {
			script += fmt.Sprintf("echo 0 >&%d && ", len(attr.Files))
			attr.Files = append(attr.Files, file.Fd())
		}
	}
	return script, closeFiles, nil
}

func (t taskCgroups) kill() {
	for _, group := range t {
		group.kill()
	}
}

// ranOutOfMemory says whether the kernel has killed one of the task's processes for want of memory.
func (t taskCgroups) ranOutOfMemory() bool {
	return slices.ContainsFunc(t, func(group cgroup) bool {
		return group.count("memory.events", "oom_kill")+group.count("memory.oom_control", "oom_kill") > 0
	})
}

// refusedForks returns a count that rises whenever the task is refused a process. Version 1 counts that in the task's
// own cgroup. Version 2 counts it in the account's, which has the limit, so there it rises for the account's other tasks too.
func (t taskCgroups) refusedForks() (count int) {
	for _, group := range t {
		account := cgroup(filepath.Dir(string(group)))
		count += group.count("pids.events", "max") + account.count("pids.events", "max")
	}
	return count
}

func (t taskCgroups) remove() (err error) {
	for _, group := range t {
		err = errors.Join(err, group.remove())
	}
	return err
}
