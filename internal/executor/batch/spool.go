package batch

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
)

// A spool is a file that is created at the first write, because most tasks print nothing.
type spool struct {
	path string
	file *os.File
}

func (s *spool) Write(data []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = os.Create(s.path); err != nil {
			return 0, err
		}
	}
	return s.file.Write(data)
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// runSpooled runs an attempt with its output in files whose paths begin with prefix.
func runSpooled(ctx context.Context, e *local.Executor, a executor.Attempt, prefix string) executor.Outcome {
	stdout, stderr := &spool{path: prefix + stdoutFile}, &spool{path: prefix + stderrFile}
	outcome := e.RunTo(ctx, a, local.NewOutput(stdout, stderr))
	if err := errors.Join(stdout.Close(), stderr.Close()); err != nil {
		outcome.Result = executor.Failed
		outcome.Cause = err.Error()
	}
	return outcome
}

// replay passes on, and then removes, the output that runSpooled has left.
func replay(ctx context.Context, prefix string, to local.Output) error {
	var streams [2]io.Reader
	for i, name := range []string{stdoutFile, stderrFile} {
		file, err := openWritten(prefix + name)
		if os.IsNotExist(err) {
			continue
		} else if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		streams[i] = file
	}
	return to.Copy(ctx, streams[0], streams[1])
}
