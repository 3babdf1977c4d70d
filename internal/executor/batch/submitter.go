package batch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// submitterFile, in queueDir, holds the submitter of the jobs that may be in the queue, if they have one.
const submitterFile = "submitter"

// A submitter runs a batch system's commands as an account's own user. The zero submitter runs them as they are.
// The names of its fields are a stored format.
type submitter struct {
	Account string
	Wrapper confine.Wrapper
}

func (s submitter) isSet() bool { return len(s.Wrapper) > 0 }

// findSubmitter prefers the one that is stored, because only that can list and remove the jobs that it has submitted.
func findSubmitter(dir string, cluster model.Cluster, options Options) (submitter, error) {
	stored, err := load[submitter](filepath.Join(dir, submitterFile))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return stored, err
	case options.Confine == nil || exists(filepath.Join(dir, clusterFile)):
		return submitter{}, nil
	}
	policy, err := options.Confine()
	s := submitter{Account: policy.Account, Wrapper: policy.SubmitWrapper}
	if s.isSet() && (cluster.Pilots > 0 || cluster.Transfer) {
		return s, model.FieldErrorf("template",
			"an account with a `submit_wrapper` cannot use `pilots` or `transfer`: ask an admin for a template without them")
	}
	return s, err
}

// command returns the words that run one of the batch system's commands, which may use the paths.
func (s submitter) command(paths confine.WrapperValues, name string, args []string) []string {
	if !s.isSet() {
		return append([]string{name}, args...)
	}
	// A wrapper such as sudo has a PATH of its own.
	if program, err := exec.LookPath(name); err == nil {
		name = program
	}
	paths.Account = s.Account
	return append(append(s.Wrapper.Expand(paths), name), args...)
}

// pathsOfTask returns what the job's user must be able to reach, besides the job's folder.
func (j *job) pathsOfTask() confine.WrapperValues {
	task := executor.Attempt{Task: j.spec.Task, Inputs: j.spec.Inputs, With: j.spec.With}
	return confine.WrapperValues{
		Read:  append(local.ReadablePaths(task), filepath.Join(j.queue.dir, j.program)),
		Write: []string{j.spec.Spec.WorkDir, j.spec.Scratch},
	}
}

// openWritten opens a file that a job has written. The job's user may not be
// the daemon's, and must not lead the daemon to another file, or into a wait.
func openWritten(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// readEnd returns at most the last executor.MaxLog bytes of a file that a job has written, or nothing.
func readEnd(path string) []byte {
	file, err := openWritten(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-executor.MaxLog, io.SeekEnd) // This fails for a shorter file, which is then read whole.
	end, _ := io.ReadAll(io.LimitReader(file, executor.MaxLog))
	return end
}
