package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// How many commands and rejected rows a dry run shows.
const commandsShown, rejectionsShown = 5, 20

// showPlan prints what the run would do, and fails if the run would be sure to.
func (r *runner) showPlan(ctx context.Context) (err error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := r.checkPipeline(ctx); err != nil {
		return err
	}
	h := &rehearsal{}
	if h.dir, err = os.MkdirTemp("", "sluice-dry-run-"); err != nil {
		return err
	}
	var report strings.Builder
	err = r.rehearse(ctx, h, &report)
	// Printing comes last, since a closed pipe ends the process.
	if err = cmp.Or(err, os.RemoveAll(h.dir)); ctx.Err() != nil {
		return errInterrupted
	}
	fmt.Print(printable(report.String()))
	return err
}

func (r *runner) rehearse(ctx context.Context, h *rehearsal, report *strings.Builder) (err error) {
	if h.template, err = checkCommand(r.job); err != nil {
		return err
	}
	disk, err := nearestDisk(r.config.Dir)
	if err != nil {
		return err
	}
	if err := h.open(ctx, r.config, r.fresh); err != nil {
		return err
	}
	defer h.close()
	for _, source := range r.job.With {
		err = cmp.Or(err, h.listWith(ctx, source))
	}
	if err == nil {
		err = h.plan(ctx, r.request)
	}
	if err == nil && h.template != nil {
		err = h.template.Check(h.columns)
	}
	if err != nil {
		return model.Mark(model.ErrInvalid, err)
	}
	p := newPreview(h, r.job, cmp.Or(r.config.Budget, disk.Free/2), disk.Block)
	if err := h.eachPending(ctx, p.note); err != nil {
		return err
	}
	rejected, err := h.store.Tasks(ctx, h.job, model.TaskFailed, 0, rejectionsShown)
	if err != nil {
		return err
	}
	p.write(report, rejected)
	if doomed := h.counts.Failed + p.doomed; doomed > 0 {
		return fmt.Errorf("%s would fail", plural(doomed, "task"))
	}
	return nil
}

// checkCommand returns nil for a job that runs none.
func checkCommand(job model.JobSpec) (*command.Template, error) {
	if len(job.Command) == 0 && job.Shell == "" {
		return nil, nil
	}
	template, err := command.Parse(job)
	if err == nil && !job.Remote() {
		_, err = local.FindProgram(template.Program(), job.WorkDir)
	}
	return template, err
}

// nearestDisk is the disk that dir is on, or would be created on.
func nearestDisk(dir string) (cleanup.Disk, error) {
	disk, err := cleanup.DiskAt(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return nearestDisk(parent)
	}
	return disk, err
}
