package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	processes "github.com/shirou/gopsutil/v3/process"

	"github.com/sluice/sluice/internal/delay"
)

// noticeTime is how long after Slurm's SIGCONT its SIGTERM may come.
const noticeTime = 5 * time.Second

// A lookout keeps the end of a Slurm job from passing for the end of a task.
//
// Slurm signals all of a job's processes, so a task may exit, even with 0,
// before Sluice has had its own SIGTERM. But all get SIGCONT first, and that
// wakes a stopped process at the moment it is sent, whereas a handler runs late.
type lookout struct {
	mu      sync.Mutex
	sleeper *exec.Cmd // stopped, until the job is signalled
	woken   time.Time
}

// postLookout returns nil, which doubts nothing, outside a Slurm job.
func postLookout() (*lookout, error) {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return nil, nil
	}
	l := &lookout{}
	return l, l.post()
}

func (l *lookout) post() error {
	l.sleeper = exec.Command("/bin/sh", "-c", "kill -s STOP $$")
	// The kernel ends a stopped group whose parent has died.
	l.sleeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := l.sleeper.Start()
	if err == nil {
		_, err = syscall.Wait4(l.sleeper.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	if err != nil {
		return fmt.Errorf("start the process that watches for the end of the Slurm job: %w", err)
	}
	return nil
}

// confirm is called when a task has exited. It fails if that may be Slurm's doing, once ctx shows it.
func (l *lookout) confirm(ctx context.Context) (err error) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	if !l.asleep() {
		l.dismiss()
		// A job that was only suspended goes on.
		l.woken, err = time.Now(), l.post()
	}
	doubt := time.Until(l.woken.Add(noticeTime))
	l.mu.Unlock()
	if doubt > 0 && !delay.For(ctx, doubt) {
		return errors.New("the Slurm job was stopped")
	}
	return err
}

func (l *lookout) asleep() bool {
	if l.sleeper.Process == nil {
		return false
	}
	states, _ := (&processes.Process{Pid: int32(l.sleeper.Process.Pid)}).Status() // there are none once it has gone
	return slices.Contains(states, processes.Stop)
}

func (l *lookout) dismiss() {
	if l != nil && l.sleeper.Process != nil {
		_ = l.sleeper.Process.Kill()
		_ = l.sleeper.Wait()
	}
}
