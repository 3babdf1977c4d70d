package batch

import (
	"encoding/gob"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

// Subcommand is the argument with which a batch job runs this program, which must then call [RunJob].
const Subcommand = "batch-job"

// These are the files of a job's folder. Specs and results are in gob, because JSON would
// change names that are not UTF-8. Jobs outlive an upgrade, so these names must not change.
const (
	specFile      = "order"
	startedFile   = "started"   // exists once the job runs
	heartbeatFile = "heartbeat" // changes while the job runs
	resultFile    = "result"    // holds an executor.Outcome, and is written last
	stdoutFile    = "stdout"
	stderrFile    = "stderr"
	batchLogFile  = "batch.log" // holds the messages of Sluice and of the batch system on the node
)

// A jobSpec tells a batch job what to do. The names of its fields are a stored format.
type jobSpec struct {
	Spec model.JobSpec
	// Env is the submitter's environment, for a batch system that does not pass it on.
	Env []string
	// Self says that the command's program is Sluice, wherever the node has it.
	Self bool
	// Once says that the job must not begin again after it has been interrupted.
	Once bool
	// Heartbeat is the time between two heartbeats.
	Heartbeat time.Duration
	// Confinement is nil unless the job is an author's.
	Confinement *confine.Policy

	// These fields are set for a task.
	Task    model.Task
	Slot    int
	Inputs  []string
	With    map[string]string
	Scratch string
	// Cargo maps the name under which HTCondor transfers a file to its path on the node.
	Cargo map[string]string

	// Pilot is set for a pilot.
	Pilot *pilotSpec
}

// withoutSecrets returns the part of a job that a node needs.
func withoutSecrets(spec model.JobSpec) model.JobSpec {
	with := map[string]string{}
	for name := range spec.With {
		with[name] = ""
	}
	spec.With = with
	spec.UploadTo = model.Redact(spec.UploadTo)
	return spec
}

// readProgress reports whether the job in a folder has started and finished.
// It lists the folder, because that makes NFS ask its server, and a stat does not.
func readProgress(folder string) (started, finished bool) {
	entries, _ := os.ReadDir(folder) // An unreadable folder shows no progress.
	for _, entry := range entries {
		started = started || entry.Name() == startedFile
		finished = finished || entry.Name() == resultFile
	}
	return started, finished
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func save[T any](path string, value T) error {
	return atomicfile.Write(path, 0o666, func(w io.Writer) error { return gob.NewEncoder(w).Encode(value) })
}

func load[T any](path string) (value T, err error) {
	file, err := openWritten(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	err = gob.NewDecoder(file).Decode(&value)
	return value, err
}
