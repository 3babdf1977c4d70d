package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/model"
)

// errCannotLink says that a file must be copied instead, or that its name is taken.
var errCannotLink = errors.New("cannot link")

func localPath(location model.URL) (path string, local bool) {
	u, err := location.Parse()
	if err != nil || u.Scheme != "file" {
		return "", false
	}
	return u.Path, true
}

// linkInto gives a staged file a second name, which outlasts the staged one. That writes no byte twice.
func linkInto(path, temporaryName, staged string, modified time.Time) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return errCannotLink
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), temporaryName)
	// There is one only after a kill.
	_ = os.Remove(temporary)
	if os.Link(staged, temporary) != nil {
		return errCannotLink
	}
	defer os.Remove(temporary)
	if err := makeLasting(temporary, modified); err != nil {
		return err
	}
	// Unlike a rename, a link fails if the name has been taken meanwhile.
	return os.Link(temporary, path)
}

// makeLasting turns a staged file into an ordinary one, which its owner can write.
func makeLasting(path string, modified time.Time) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Who may read it stays as it is, because the user's umask has decided that.
	if err := file.Chmod(info.Mode().Perm() | 0o200); err != nil {
		return err
	}
	if err := os.Chtimes(path, time.Time{}, modified); err != nil {
		return err
	}
	// Without the sync, a power cut could leave a file of the right size and time that has lost its content.
	return file.Sync()
}
