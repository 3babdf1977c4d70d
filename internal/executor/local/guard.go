package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

// A guard is a process that ends a site's tasks if Sluice dies. It is a shell that sleeps
// on a pipe, so it costs nothing until then, and it needs nothing of the program that started it.
//
// A site's jobs share one, because every descriptor that Sluice holds makes each fork slower.
type guard struct {
	siteID   string
	users    int    // belongs to the lock of guards
	mark     string // begins an entry in the environment of all that the tasks start
	shell    *exec.Cmd
	lifeline io.WriteCloser
	table    *os.File // has a row for the process group of each running task
	null     *os.File // is the standard input of every task

	mu       sync.Mutex
	rows     int64
	freeRows []int64
}

// guardScript kills the groups in the table at once, and then those of processes that
// have left their task's group but bear the mark, $1. It looks again in case any has forked.
const guardScript = `read -r stopped && exit
kill_groups() { while read -r group; do [ "${group:-0}" -le 1 ] || kill -s KILL -- "-$group"; done; }
marked_groups() {
` + listMarkedScript + `
}
kill_groups <&3
for round in 1 2 3 4 5 6 7 8 9 10; do
	groups=$(marked_groups "$1")
	[ -n "$groups" ] || exit
	echo "$groups" | kill_groups
done`

const rowLength = 12

// guards has the guard of each site that has a job open in this process.
var guards = struct {
	sync.Mutex
	bySite map[string]*guard
}{bySite: map[string]*guard{}}

// acquireGuard returns the site's guard, which the caller must release.
func acquireGuard(siteID string) (*guard, error) {
	guards.Lock()
	defer guards.Unlock()
	g := guards.bySite[siteID]
	if g == nil || !g.isAlive() {
		var err error
		if g, err = startGuard(siteID); err != nil {
			return nil, err
		}
		guards.bySite[siteID] = g
	}
	g.users++
	return g, nil
}

// release ends the guard if it has no other user.
func (g *guard) release() error {
	guards.Lock()
	g.users--
	isLast := g.users == 0
	if isLast && guards.bySite[g.siteID] == g {
		delete(guards.bySite, g.siteID)
	}
	guards.Unlock()
	if !isLast {
		return nil
	}
	// It is no fault of the job's if someone has killed the guard.
	_, _ = io.WriteString(g.lifeline, "\n")
	_ = g.shell.Wait()
	return g.closeFiles()
}

// isAlive says whether the shell still has its end of the pipe. It ignores all but the end of a line.
func (g *guard) isAlive() bool {
	_, err := io.WriteString(g.lifeline, " ")
	return err == nil
}

func startGuard(siteID string) (*guard, error) {
	table, err := os.CreateTemp("", "sluice-guard")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	_ = os.Remove(table.Name()) // only its descriptor is needed
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, errors.Join(err, table.Close())
	}
	g := &guard{siteID: siteID, mark: siteMark(siteID) + rand.Text(), table: table, null: null}
	g.shell = exec.Command("/bin/sh", "-c", guardScript, "sluice-guard", g.mark)
	// It must not inherit the mark of an outer Sluice, whose guard would kill it before it has done its work.
	g.shell.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	g.shell.ExtraFiles = []*os.File{table}
	g.shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if g.lifeline, err = g.shell.StdinPipe(); err == nil {
		err = g.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the process that guards the tasks: %w", err), g.closeFiles())
	}
	return g, nil
}

func (g *guard) closeFiles() error { return errors.Join(g.table.Close(), g.null.Close()) }

// add lists a process group in the table, and returns its row.
func (g *guard) add(group int) (row int64) {
	g.mu.Lock()
	if last := len(g.freeRows) - 1; last >= 0 {
		row = g.freeRows[last]
		g.freeRows = g.freeRows[:last]
	} else {
		row = g.rows
		g.rows++
	}
	g.mu.Unlock()
	g.writeRow(row, strconv.Itoa(group))
	return row
}

func (g *guard) remove(row int64) {
	g.writeRow(row, "")
	g.mu.Lock()
	defer g.mu.Unlock()
	g.freeRows = append(g.freeRows, row)
}

func (g *guard) writeRow(row int64, text string) {
	// If the table cannot be written, the mark still finds the group.
	_, _ = g.table.WriteAt(fmt.Appendf(nil, "%*s\n", rowLength-1, text), row*rowLength)
}
