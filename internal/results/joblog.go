package results

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

const jobLogHeader = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"

// A jobLog has a line for each task that has ended, in the columns of GNU parallel's --joblog.
type jobLog struct {
	file    *os.File
	host    string
	retries int

	mu sync.Mutex
	// failures counts the failed attempts of the tasks that are to be tried again.
	failures map[int64]int
}

// openJobLog adds to the log of a job that is carrying on, and otherwise begins a new one.
func openJobLog(job model.Job, carriesOn bool) (*jobLog, error) {
	path := outputs.Resolve(job.JobLog, job.WorkDir)
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !carriesOn {
		flags |= os.O_TRUNC
	}
	files, err := outputs.FilesOf(job)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	_ = files.MkdirAll(filepath.Dir(path), 0o777) // if it fails, so does the next line
	file, err := files.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, model.FieldErrorf("joblog", "%w: give `joblog` a file that can be written", err)
	}
	info, err := file.Stat()
	if err == nil && info.Size() == 0 {
		_, err = file.WriteString(jobLogHeader)
	}
	if err != nil {
		_ = file.Close() // the first error is the one to report
		return nil, fmt.Errorf("write the job log: %w", err)
	}
	log := &jobLog{file: file, retries: job.Retries, failures: map[int64]int{}}
	log.host, _ = os.Hostname() // without it, this machine is logged by its name too
	return log, nil
}

// isLast says whether an attempt that has ended is its task's last.
func (l *jobLog) isLast(task int64, outcome executor.Outcome) bool {
	if outcome.Result == executor.Returned || outcome.FullDisk != nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if outcome.Result == executor.Failed && l.failures[task] < l.retries {
		l.failures[task]++
		return false
	}
	delete(l.failures, task)
	return true
}

// oneLine keeps a script of several lines from breaking the log's rows and columns.
var oneLine = strings.NewReplacer("\n", `\n`, "\t", `\t`, "\r", `\r`)

func (l *jobLog) add(task model.Task, outcome executor.Outcome) error {
	if !l.isLast(task.Number, outcome) {
		return nil
	}
	e := outcome.Execution
	host := e.Host
	if host == l.host || host == "" {
		host = ":"
	}
	var sent model.Bytes
	for i := range task.Files {
		sent += max(0, e.Input(task, i).Size)
	}
	received := e.Printed
	for _, file := range e.Outputs {
		received += file.Size
	}
	// GNU parallel logs a death by a signal with the exit value 0, and any other failure without one as -1.
	exitValue := max(0, e.ExitCode)
	if outcome.Result == executor.Failed && exitValue == 0 && e.Signal == 0 {
		exitValue = -1
	}
	_, err := fmt.Fprintf(l.file, "%d\t%s\t%.3f\t%10.3f\t%d\t%d\t%d\t%d\t%s\n",
		task.Number, oneLine.Replace(host), float64(e.Started.UnixMilli())/1000, e.Seconds,
		int64(sent), int64(received), exitValue, e.Signal, oneLine.Replace(outcome.Command))
	if err != nil {
		return fmt.Errorf("write the job log: %w", err)
	}
	return nil
}
