package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// A guard is a process that ends a job's tasks if Sluice dies. It is a shell
// that sleeps on a pipe, so it costs nothing until then. It kills the groups
// in a table at once, and then becomes this program, to seek out by their mark
// the processes that have left those groups.
type guard struct {
	mark     string // the variable in the environment of all that the job starts
	shell    *exec.Cmd
	lifeline io.WriteCloser
	table    *os.File // a line for each running task's process group

	mu        sync.Mutex
	rows      int64
	emptyRows []int64
}

const (
	guardScript = `read -r dismissed && exit
while read -r group; do [ -z "$group" ] || kill -s KILL -- "-$group"; done <&3
exec "$0"`
	sweepVariable = "SLUICE_SWEEP"
	rowFormat     = "%11s\n"
	rowLength     = 12
)

// Any program that can start a guard can also be what the guard becomes.
func init() {
	if mark := os.Getenv(sweepVariable); mark != "" {
		if killMarked(mark) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func startGuard(siteID string) (*guard, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	table, err := os.CreateTemp("", "sluice-guard")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	_ = os.Remove(table.Name())
	g := &guard{mark: siteMark(siteID) + rand.Text(), table: table, shell: exec.Command("/bin/sh", "-c", guardScript, self)}
	g.shell.Env, g.shell.ExtraFiles = []string{sweepVariable + "=" + g.mark}, []*os.File{table}
	g.shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if g.lifeline, err = g.shell.StdinPipe(); err == nil {
		err = g.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the process that guards the tasks: %w", err), table.Close())
	}
	return g, nil
}

// watch lists a process group until forget is called. If the table cannot be written, the mark still finds the group.
func (g *guard) watch(group int) (forget func()) {
	g.mu.Lock()
	row := g.rows
	if last := len(g.emptyRows) - 1; last >= 0 {
		row, g.emptyRows = g.emptyRows[last], g.emptyRows[:last]
	} else {
		g.rows++
	}
	g.mu.Unlock()
	_, _ = g.table.WriteAt(fmt.Appendf(nil, rowFormat, fmt.Sprint(group)), row*rowLength)
	return func() {
		_, _ = g.table.WriteAt(fmt.Appendf(nil, rowFormat, ""), row*rowLength)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.emptyRows = append(g.emptyRows, row)
	}
}

// dismiss ends whatever bears the mark, and then the guard.
func (g *guard) dismiss() error {
	err := killMarked(g.mark)
	_, _ = io.WriteString(g.lifeline, "\n") // it is no fault of the job's if someone has killed the guard
	_ = g.shell.Wait()
	return errors.Join(err, g.table.Close())
}
