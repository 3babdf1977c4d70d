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

// A slurmSignalProbe keeps the end of a Slurm job from passing for the end of a task.
//
// Slurm signals all of a job's processes, so a task may exit, even with 0,
// before Sluice has had its own SIGTERM. But all get SIGCONT first, and that
// wakes a stopped process at the moment it is sent, whereas a handler runs late.
type slurmSignalProbe struct {
	mu      sync.Mutex
	sleeper *exec.Cmd // it stays stopped until the job is signalled
	woken   time.Time
}

// startSlurmSignalProbe returns nil outside a Slurm job. A nil probe confirms every exit.
func startSlurmSignalProbe() (*slurmSignalProbe, error) {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return nil, nil
	}
	p := &slurmSignalProbe{}
	return p, p.startSleeper()
}

func (p *slurmSignalProbe) startSleeper() error {
	p.sleeper = exec.Command("/bin/sh", "-c", "kill -s STOP $$")
	// The kernel ends a stopped group whose parent has died.
	p.sleeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := p.sleeper.Start()
	if err == nil {
		_, err = syscall.Wait4(p.sleeper.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	if err != nil {
		return fmt.Errorf("start the process that watches for the end of the Slurm job: %w", err)
	}
	return nil
}

// confirm is called when a task has exited. If Slurm has just signalled the job, it
// waits to see whether ctx ends, and then fails, because the exit may be Slurm's doing.
func (p *slurmSignalProbe) confirm(ctx context.Context) (err error) {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	if !p.asleep() {
		p.stop()
		// A job that was only suspended goes on.
		p.woken = time.Now()
		err = p.startSleeper()
	}
	uncertain := time.Until(p.woken.Add(noticeTime))
	p.mu.Unlock()
	if uncertain > 0 && !delay.For(ctx, uncertain) {
		return errors.New("the Slurm job was stopped")
	}
	return err
}

func (p *slurmSignalProbe) asleep() bool {
	if p.sleeper.Process == nil {
		return false
	}
	states, _ := (&processes.Process{Pid: int32(p.sleeper.Process.Pid)}).Status() // it has none once it has gone
	return slices.Contains(states, processes.Stop)
}

func (p *slurmSignalProbe) stop() {
	if p != nil && p.sleeper.Process != nil {
		_ = p.sleeper.Process.Kill()
		_ = p.sleeper.Wait()
	}
}
