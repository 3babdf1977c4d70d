package outputs

import (
	"os"
	"path/filepath"
)

// deletedMark is a file in the folder of a job's bookkeeping.
const deletedMark = "outputs-deleted"

// MarkDeleted records that a job's owner has deleted some of its outputs on purpose.
// Without that, the tasks that made them would run again at the job's next start.
func MarkDeleted(jobDir string) error {
	if err := os.MkdirAll(jobDir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(jobDir, deletedMark), nil, 0o600)
}

// WereDeleted says whether MarkDeleted has been called for a job.
func WereDeleted(jobDir string) bool {
	_, err := os.Stat(filepath.Join(jobDir, deletedMark))
	return err == nil
}
