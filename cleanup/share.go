package cleanup

import "os"

// ShareScratch lets a worker of another user write in an attempt's scratch, if that user is in the daemon's group.
func ShareScratch(dir string) error {
	if err := os.Chmod(dir, 0o775|os.ModeSetgid); err != nil {
		return err
	}
	keepFoldersShared(dir)
	return nil
}
