package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Backup copies the journal of the site in dir to a new file, however busy the site is.
// The copy has no tokens, because restoring it would bring back those that have been revoked since.
func Backup(ctx context.Context, dir, path string) error {
	journal := filepath.Join(dir, model.JournalFile)
	if _, err := os.Stat(journal); errors.Is(err, fs.ErrNotExist) {
		return model.FieldErrorf("dir", "%s has no journal: name the site's directory with `dir`", dir)
	}
	if _, err := os.Lstat(path); err == nil {
		return model.Invalidf("%q exists: give the backup a new name", path)
	}
	// The journal has the passwords that were given in URLs.
	file, err := atomicfile.Create(path, privateMode)
	if err != nil {
		return err
	}
	err = store.SnapshotWithoutTokens(ctx, journal, file.Name())
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		file.Discard()
		return err
	}
	return file.Commit()
}
