package dispatch

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// A receipt is what one attempt has sent back, from its arrival under hidden names until it is in place.
type receipt struct {
	dispatcher *Dispatcher
	attempt    executor.Attempt
	// run has where the declared outputs go. Draft is nil if there are none.
	run   command.Invocation
	draft *outputs.Draft

	printed map[string]io.Reader
	spools  []*os.File
	strays  []stray
	// kept has the paths, from the kept folder, of what lies under that name in the attempt's scratch.
	kept []string
	// dir is the folder that was last written to.
	dir string
}

// A stray is a file that a task has written in its working directory without declaring it.
type stray struct{ temporary, path string }

// receive puts what a task has left where it would be if the task had run here, and completes its outcome.
// It returns an error only if the parcel, which may be nil, has broken off, and so is worth sending again.
func (d *Dispatcher) receive(ctx context.Context, a executor.Attempt, parcel io.Reader, outcome *executor.Outcome) error {
	if parcel == nil && (outcome.Result != executor.Succeeded || len(d.job.OutputTemplates()) == 0) {
		return nil
	}
	r := &receipt{dispatcher: d, attempt: a, printed: map[string]io.Reader{}, dir: d.job.WorkDir}
	defer r.close()
	source := &watchedReader{Reader: parcel}
	err := r.begin()
	if err == nil && parcel != nil {
		err = protocol.ReadArchive(source, r.store)
	}
	if source.err != nil {
		return source.err
	}
	if err == nil {
		err = r.publish(outcome)
	}
	if err != nil {
		outcome.Result = executor.Failed
		outcome.Cause = err.Error()
		if cleanup.NoSpace(err) {
			outcome.FullDisk = &executor.FullDisk{Dir: nearestFolder(r.dir)}
		}
		return nil
	}
	if err := d.output.For(a).Copy(ctx, r.printed[protocol.PrintedOut], r.printed[protocol.PrintedErr]); err != nil {
		if ctx.Err() == nil {
			d.site.Fail(err)
		}
		*outcome = executor.Outcome{Result: executor.Returned, Cause: err.Error()}
	}
	return nil
}

func nearestFolder(dir string) string {
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// A watchedReader tells a failure to read from a failure to write what was read.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func (r *receipt) begin() (err error) {
	d := r.dispatcher
	if d.template == nil || len(d.job.OutputTemplates()) == 0 {
		return nil
	}
	if r.run, err = d.template.Destinations(r.attempt.Task, r.attempt.With); err != nil {
		return err
	}
	r.draft, err = outputs.Begin(rootedfs.FS{}, r.run)
	return err
}

// store takes one entry of the parcel.
func (r *receipt) store(header *tar.Header, content io.Reader) error {
	job := r.dispatcher.job
	folder, name, _ := strings.Cut(header.Name, "/")
	switch {
	case job.Owner != "":
		return errors.New("it has left files beside its input, which a node cannot keep: write them elsewhere, as with `output`")
	case header.Name == protocol.PrintedOut || header.Name == protocol.PrintedErr:
		return r.spool(header, content)
	case folder == protocol.OutputsFolder && r.draft != nil:
		return r.storeOutput(header, content, "/"+name)
	case folder == protocol.WorkFolder && job.RunsCommand():
		return r.storeStray(header, content, filepath.Join(job.WorkDir, name))
	case folder == protocol.KeptFolder && name != "":
		r.kept = append(r.kept, name)
		return r.storeInScratch(header, content, header.Name)
	case folder == protocol.UploadFolder && job.UploadTo != "":
		return r.storeInScratch(header, content, path.Join(command.UploadFolder, name))
	default:
		return fmt.Errorf("its node has sent %q, which the job has no place for", header.Name)
	}
}

// spool holds what was printed until the whole parcel is here, so that none of it is passed on twice.
func (r *receipt) spool(header *tar.Header, content io.Reader) error {
	if header.Size <= protocol.MaxInline {
		text, err := io.ReadAll(content)
		r.printed[header.Name] = bytes.NewReader(text)
		return err
	}
	r.dir = r.dispatcher.site.Dir
	file, err := os.CreateTemp(r.dir, "printed-")
	if err != nil {
		return err
	}
	r.spools = append(r.spools, file)
	r.printed[header.Name] = io.NewSectionReader(file, 0, header.Size)
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return err
}

func (r *receipt) storeInScratch(header *tar.Header, content io.Reader, name string) error {
	scratch, err := r.attempt.Scratch()
	if err != nil {
		return err
	}
	r.dir = scratch
	to := filepath.Join(scratch, name)
	// An earlier parcel may have broken off.
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return protocol.Extract(header, content, to)
}

// storeOutput writes a file where the command would have, had it run here.
func (r *receipt) storeOutput(header *tar.Header, content io.Reader, to string) (err error) {
	r.dir = filepath.Dir(to)
	switch to {
	case r.run.Stdout:
		_, err = io.Copy(r.draft.Stdout(), content)
		return err
	case r.run.Stderr:
		_, err = io.Copy(r.draft.Stderr(), content)
		return err
	}
	var nearest, temporary string
	for _, output := range r.run.Outputs {
		// A declared folder takes what is in it. Anything else lies beside the output whose folder is nearest.
		for place, hidden := range map[string]string{output.Path: output.Temporary, filepath.Dir(output.Path): filepath.Dir(output.Temporary)} {
			if below, err := filepath.Rel(place, to); err == nil && filepath.IsLocal(below) && len(place) > len(nearest) {
				nearest = place
				temporary = filepath.Join(hidden, below)
			}
		}
	}
	switch {
	case temporary != "":
		if err := r.checkPlace(to); err != nil {
			return err
		}
		return protocol.Extract(header, content, temporary)
	case header.Typeflag == tar.TypeDir:
		return nil // It was made for an output that did not appear.
	default:
		return fmt.Errorf("its node has sent %q, which is none of its outputs", to)
	}
}

// checkPlace keeps a node from writing over the site's own files.
func (r *receipt) checkPlace(path string) error {
	below, err := filepath.Rel(r.dispatcher.siteDir(), path)
	if first, _, _ := strings.Cut(below, "/"); err == nil && model.IsSiteEntry(first) && first != model.KeptFolder {
		return fmt.Errorf("it has written %q, which is the site's own: choose another name", path)
	}
	return nil
}

func (r *receipt) storeStray(header *tar.Header, content io.Reader, to string) error {
	if err := r.checkPlace(to); err != nil {
		return err
	}
	r.dir = filepath.Dir(to)
	if header.Typeflag == tar.TypeDir {
		return os.MkdirAll(to, 0o777)
	}
	// Several tasks may be sending a file of this name, so each has a temporary name of its own.
	// All its attempts use that one, and so clear up after one that was killed.
	task := r.attempt.Task
	temporary := atomicfile.TemporaryPath(fmt.Sprintf("%s.%s.%d.%d", to, r.dispatcher.site.ID, task.Job, task.Number))
	_ = os.Remove(temporary) // If it is there and stays, extracting fails.
	r.strays = append(r.strays, stray{temporary, to})
	return protocol.Extract(header, content, temporary)
}

// publish gives all that has arrived its place. The declared outputs appear only if the task has succeeded.
func (r *receipt) publish(outcome *executor.Outcome) error {
	d := r.dispatcher
	succeeded := outcome.Result == executor.Succeeded
	for _, file := range r.strays {
		if other := d.strays.claim(file.path, r.attempt.Task.Number); other != 0 {
			if !succeeded {
				continue
			}
			return fmt.Errorf("task %d has written %q too, and on a node each task has a working directory of its own: "+
				"give each task's files other names, as with {/.}", other, outputs.Relative(file.path, d.job.WorkDir))
		}
		if err := os.Rename(file.temporary, file.path); err != nil {
			return err
		}
	}
	for _, name := range r.kept {
		if err := r.attempt.Keep(path.Join(protocol.KeptFolder, name), path.Dir(name)); err != nil {
			return err
		}
	}
	if r.draft == nil {
		return nil
	}
	if succeeded {
		paths, err := r.draft.Publish(r.attempt.Claim)
		if err != nil {
			return err
		}
		if err := r.describe(paths, outcome); err != nil {
			return err
		}
	}
	return r.draft.PublishStderr()
}

// describe records the outputs, ahead of any that the node has uploaded.
func (r *receipt) describe(paths []string, outcome *executor.Outcome) error {
	var files []model.OutputFile
	for _, path := range paths {
		file, err := outputs.Describe(rootedfs.FS{}, path, r.dispatcher.job.WorkDir)
		if err != nil {
			return fmt.Errorf("check an output: %w", err)
		}
		files = append(files, file)
	}
	if outcome.Execution == nil {
		outcome.Execution = &model.Execution{}
	}
	outcome.Execution.Outputs = append(files, outcome.Execution.Outputs...)
	return nil
}

// close removes whatever has not been published.
func (r *receipt) close() {
	if r.draft != nil {
		r.draft.Close()
	}
	for _, file := range r.spools {
		_ = file.Close()
	}
	for _, file := range r.strays {
		_ = os.Remove(file.temporary) // It is gone if it has been published.
	}
}

// strayOwners keeps one task's file from silently replacing another's. It is safe for concurrent use.
type strayOwners struct {
	mu     sync.Mutex
	seed   maphash.Seed
	byPath map[uint64]int64
}

// claim gives a path to a task, unless it is another's. It then returns that task's number.
func (o *strayOwners) claim(path string, task int64) (other int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byPath == nil {
		o.seed = maphash.MakeSeed()
		o.byPath = map[uint64]int64{}
	}
	key := maphash.String(o.seed, path)
	if owner := o.byPath[key]; owner != 0 && owner != task {
		return owner
	}
	o.byPath[key] = task
	return 0
}
