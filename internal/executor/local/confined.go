package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// errNotAllowed says that none of the job's tasks may run, which is no fault of the one that has found it out.
var errNotAllowed = errors.New("the job may not run")

// A sandboxCache follows a job's policy, which a reload of the site's rules may change between two tasks.
type sandboxCache struct {
	currentPolicy func() (confine.Policy, error)

	mu      sync.Mutex
	policy  confine.Policy
	sandbox *confine.Sandbox
}

func (c *sandboxCache) get() (*confine.Sandbox, error) {
	policy, err := c.currentPolicy()
	if err != nil {
		return nil, model.Mark(errNotAllowed, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sandbox == nil || !reflect.DeepEqual(policy, c.policy) {
		c.policy = policy
		if c.sandbox, err = confine.New(policy); err != nil {
			return nil, model.Mark(errNotAllowed, err)
		}
	}
	return c.sandbox, nil
}

// IsConfined says whether the tasks are. Each attempt of those needs a Scratch.
func (e *Executor) IsConfined() bool { return e.sandboxes != nil }

// findProgram checks that the job may run, and returns the path of its program.
func (e *Executor) findProgram() (string, error) {
	name := e.template.Program()
	program, err := FindProgram(name, e.spec.WorkDir)
	if e.sandboxes == nil {
		return program, err
	}
	if _, err := e.sandboxes.get(); err != nil {
		return "", err
	}
	if err != nil && len(e.sandboxes.policy.Wrapper) > 0 {
		return name, nil // The wrapper may bring programs of its own, as a container does.
	}
	return program, err
}

// A confinement is what one attempt may use.
type confinement struct {
	sandbox          *confine.Sandbox
	inputs           []string
	workDir, scratch string
}

// confine works out what the attempt may use, if its job is confined. The caller must close r.files.
func (r *attemptRun) confine() error {
	e := r.executor
	if e.sandboxes == nil {
		return nil
	}
	sandbox, err := e.sandboxes.get()
	if err != nil {
		return err
	}
	scratch, err := r.attempt.Scratch()
	if err != nil {
		return err
	}
	r.confinement = &confinement{sandbox: sandbox, inputs: ReadablePaths(r.attempt), workDir: e.spec.WorkDir, scratch: scratch}
	folders := []string{e.spec.WorkDir, scratch}
	if e.spec.Transfer {
		// On a node, standard output is saved beside the working directory.
		folders = append(folders, filepath.Dir(e.spec.WorkDir))
	}
	r.files, err = rootedfs.Open(folders...)
	return err
}

// sharedFolder matches the folder of the files that all of a job's tasks need. A file's index may be there too.
var sharedFolder = regexp.MustCompile(`^.*?/` + model.StagingPrefix + `[^/]+/with\d+`)

// ReadablePaths returns the attempt's inputs. It gives a folder in their place only if that holds nothing else.
// The folder of a single file may hold what other accounts' tasks have written beside it.
func ReadablePaths(a executor.Attempt) (paths []string) {
	add := func(path string) {
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	for i, input := range a.Inputs {
		folder, isInFolder := "", false
		info, err := os.Lstat(input)
		isPipe := err == nil && info.Mode()&os.ModeNamedPipe != 0
		if isPipe || model.NeedFolder(a.Task.Files) {
			folder, isInFolder = strings.CutSuffix(input, "/"+a.Task.Files[i].Path)
		}
		if isInFolder {
			add(folder)
		}
		// Where a hard link could not be made, the file itself is outside the folder.
		if !isInFolder || err != nil || !info.Mode().IsRegular() && !isPipe {
			paths = append(paths, input)
		}
	}
	for _, path := range a.With {
		if folder := sharedFolder.FindString(path); folder != "" {
			path = folder
		}
		add(path)
	}
	return paths
}

func (c *confinement) start(program string, args []string, attr syscall.ProcAttr) (*confine.Task, error) {
	// Programs keep their caches and temporary files here, since /tmp and the daemon's home are shared.
	attr.Env = append(attr.Env, "HOME="+c.scratch, "TMPDIR="+c.scratch)
	return c.sandbox.Start(confine.Command{
		Program: program,
		Args:    args,
		Attr:    attr,
		Inputs:  c.inputs,
		Folders: []string{c.workDir, c.scratch},
	})
}

var refusalMessage = regexp.MustCompile(`(?i)permission denied|operation not permitted`)

// endConfined clears up after a confined process, and adds to its error what its confinement had to do with that.
func (r *attemptRun) endConfined(task *confine.Task, err error) error {
	err = task.ExplainFailure(err)
	if err != nil && refusalMessage.Match(r.log.bytes()) {
		err = fmt.Errorf("%w; the task is confined, and an admin can allow it more", err)
	}
	if closeErr := task.Close(); err == nil {
		return closeErr
	}
	return err
}
