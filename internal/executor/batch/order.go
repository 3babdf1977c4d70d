package batch

import (
	"encoding/gob"
	"os"

	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// Subcommand is the argument with which a batch job runs this program, which must then call [Obey].
const Subcommand = "batch-job"

// The files of a job's folder. Orders and results are in gob, because JSON
// would change names that are not UTF-8.
const (
	orderFile    = "order"
	startedFile  = "started" // while the job runs
	resultFile   = "result"  // an executor.Outcome, written last
	stdoutFile   = "stdout"
	stderrFile   = "stderr"
	batchLogFile = "batch.log" // what the job says for itself
)

// An order tells a batch job what to do.
type order struct {
	Spec model.JobSpec
	// Env is for a batch system that does not hand the environment on.
	Env []string
	// Self says that the command's program is Sluice, wherever the node has it.
	Self bool
	// Once says that the job is not to begin again after it has been interrupted.
	Once bool

	// A task has these.
	Task    model.Task
	Slot    int
	Inputs  []string
	With    map[string]string
	Scratch string
	// Cargo gives the place on the node of each file that HTCondor carries, by its name in transit.
	Cargo map[string]string

	// A pilot has this.
	Pilot *pilotOrder
}

// withoutSecrets returns the part of a job that a node needs.
func withoutSecrets(spec model.JobSpec) model.JobSpec {
	with := map[string]string{}
	for name := range spec.With {
		with[name] = ""
	}
	spec.With, spec.UploadTo = with, model.Redact(spec.UploadTo)
	return spec
}

func save[T any](path string, value T) error {
	return local.WriteWhole(path, func(file *os.File) error { return gob.NewEncoder(file).Encode(value) })
}

func load[T any](path string) (value T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	err = gob.NewDecoder(file).Decode(&value)
	return value, err
}
