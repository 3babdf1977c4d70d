package local

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// An attemptRun takes one attempt from its template to its published outputs.
type attemptRun struct {
	executor *Executor
	attempt  executor.Attempt
	output   Output

	// The rest is filled in as it goes.
	confinement *confinement // nil unless the job is confined
	files       rootedfs.FS  // reaches the outputs
	command     command.Invocation
	log         tail
	execution   *model.Execution
	fullDisk    *executor.FullDisk
}

func (r *attemptRun) execute(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	release, err := r.reserveDescriptors(ctx)
	if err != nil {
		return err
	}
	defer release()

	if err := r.retryShortages(ctx, r.confine); err != nil {
		return err
	}
	defer r.files.Close()

	var draft *outputs.Draft
	err = r.retryShortages(ctx, func() (err error) {
		if r.command, err = r.executor.template.Expand(r.attempt); err == nil {
			draft, err = outputs.Begin(r.files, r.command)
		}
		return err
	})
	if err != nil {
		r.noteFullDisk(err, nil)
		return err
	}
	defer draft.Close()

	err = r.runProcess(ctx, draft)
	if err == nil {
		err = r.checkSpaceLeft()
	}
	if err == nil {
		err = r.publish(ctx, draft)
	}
	if err != nil && ctx.Err() == nil {
		r.noteFullDisk(err, draft)
	}
	if r.fullDisk != nil {
		return err
	}
	// A log matters most after a failure, so it appears however the command has ended.
	return cmp.Or(err, draft.PublishStderr())
}

func (r *attemptRun) runProcess(ctx context.Context, draft *outputs.Draft) error {
	e := r.executor
	stdout := draft.Stdout()
	stderr := r.output.Stderr
	if r.command.Stderr != "" {
		stderr = draft.WriteStderr // through a pipe, so that the task's log has its end too
	}
	writers := []executor.LineWriter{r.output.Stdout, stderr}
	if stdout != nil || r.output.Stdout == nil && stderr == nil {
		// One pipe is enough. If it takes both streams, it also keeps them in order in the log.
		writers = writers[1:]
	}
	var p *process
	err := r.retryShortages(ctx, func() (err error) {
		p, err = e.launcher.start(r.command.Args, r.attempt.WorkDir, stdout, writers, r.confinement)
		return err
	})
	if err != nil {
		return err
	}
	if r.attempt.Show != nil {
		r.attempt.Show(executor.View{Host: e.host, Command: r.command.Shown, Log: r.log.bytes})
	}
	err = p.supervise(ctx, e.spec.Timeout, &r.log)
	if p.confined != nil {
		err = r.endConfined(p.confined, err)
	}
	r.execution = p.execution()
	r.execution.Host = e.host
	return cmp.Or(err, e.slurm.confirm(ctx))
}

// publish puts the outputs in place, and records them. Those under {out} are recorded once they are uploaded.
func (r *attemptRun) publish(ctx context.Context, draft *outputs.Draft) error {
	if r.command.Stdout == "" && len(r.command.Outputs) == 0 {
		return nil
	}
	var paths []string
	err := r.retryShortages(ctx, func() (err error) {
		paths, err = draft.Publish(r.attempt.Claim)
		return err
	})
	if err != nil {
		return err
	}
	for _, path := range paths {
		if r.isUpload(path) {
			continue
		}
		var file model.OutputFile
		err := r.retryShortages(ctx, func() (err error) {
			file, err = outputs.Describe(r.files, path, r.executor.spec.WorkDir)
			return err
		})
		if err != nil {
			return fmt.Errorf("check an output: %w", err)
		}
		r.execution.Outputs = append(r.execution.Outputs, file)
	}
	return nil
}

func (r *attemptRun) isUpload(path string) bool {
	if r.executor.spec.UploadTo == "" {
		return false
	}
	scratch, err := r.attempt.Scratch()
	return err == nil && strings.HasPrefix(path, filepath.Clean(scratch)+"/")
}

// outputFolders returns the folder of each output, or the nearest above it that exists.
// It leaves out {out}, which is in the staging area and so is the scheduler's to look after.
func (r *attemptRun) outputFolders() []string {
	if r.confinement != nil {
		// It can write anywhere in this folder, and any below it may be a link.
		return []string{r.confinement.workDir}
	}
	paths := []string{r.command.Stdout, r.command.Stderr}
	for _, output := range r.command.Outputs {
		paths = append(paths, output.Path)
	}
	var folders []string
	for _, path := range paths {
		if path == "" || r.isUpload(path) {
			continue
		}
		folder := filepath.Dir(path)
		for !exists(folder) && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
		folders = append(folders, folder)
	}
	return folders
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// minFreeBlocks is about what a file system may still report as free when it refuses a write.
const minFreeBlocks = 16

// checkSpaceLeft distrusts a success on a disk that is full, because many commands ignore a failed write.
func (r *attemptRun) checkSpaceLeft() error {
	for _, folder := range r.outputFolders() {
		disk, err := cleanup.DiskAt(folder)
		// Some FUSE file systems report no size at all.
		if err == nil && disk.Size > 0 && disk.Free < min(minFreeBlocks*disk.Block, disk.Margin()/8) {
			return fmt.Errorf("the disk under %q is full, so the output may be cut short", folder)
		}
	}
	return nil
}

// noteFullDisk finds out whether a failure is for want of space. It must look before the draft, which may be nil, is removed.
func (r *attemptRun) noteFullDisk(err error, draft *outputs.Draft) {
	folders := r.outputFolders()
	for i, folder := range folders {
		isLast := i == len(folders)-1
		if cleanup.Full(folder) || isLast && cleanup.NoSpace(err) {
			r.fullDisk = &executor.FullDisk{Dir: folder}
			if draft != nil {
				r.fullDisk.Written = draft.Size()
			}
			return
		}
	}
}
