package batch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
)

// install writes the files that all of the queue's jobs share, and returns the name of the
// program that they run. It does the work once, but tries again after an error such as a full disk.
func (q *queue) install() (string, error) {
	q.installing.Lock()
	defer q.installing.Unlock()
	if q.program != "" {
		return q.program, nil
	}
	program, err := copyProgram(q.dir)
	if err != nil {
		return "", err
	}
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	if err := save(filepath.Join(q.dir, submitHostFile), host); err != nil {
		return "", err
	}
	if q.submitter.isSet() {
		if err := save(filepath.Join(q.dir, submitterFile), q.submitter); err != nil {
			return "", err
		}
	}
	if err := save(filepath.Join(q.dir, clusterFile), q.cluster); err != nil {
		return "", err
	}
	q.program = program
	return program, nil
}

// checkSubmitHost refuses to follow transferred jobs from another machine. Its schedd
// may not list them, and they send no heartbeats, so they would be run a second time.
func (q *queue) checkSubmitHost() error {
	if !q.cluster.Transfer || len(q.submittedTokens()) == 0 {
		return nil
	}
	path := filepath.Join(q.dir, submitHostFile)
	submitHost, err := load[string](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if host, _ := os.Hostname(); host != submitHost {
		return model.Invalidf("jobs that were submitted from %s may still be in its queue: "+
			"run this command there, or remove %q if that machine is gone", submitHost, path)
	}
	return nil
}

// copyProgram puts Sluice in dir, where the nodes can see it and an upgrade does not change it under queued jobs.
func copyProgram(dir string) (name string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	name = fmt.Sprintf("sluice-%d-%d", info.Size(), info.ModTime().Unix())
	path := filepath.Join(dir, name)
	if err := os.Link(self, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return name, copyFile(self, path)
	}
	return name, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return atomicfile.Write(to, info.Mode().Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
