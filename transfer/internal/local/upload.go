package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// Put syncs the file, because the only other copy is about to be deleted.
func (conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o777); err != nil {
		return classify(err)
	}
	// What has the name now may be a link to a finished file, which must not be written through.
	if err := os.Remove(u.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return classify(err)
	}
	file, err := os.OpenFile(u.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return classify(err)
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if _, err := io.Copy(file, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return classify(err)
	}
	return classify(errors.Join(file.Sync(), file.Close()))
}

func (conn) Rename(_ context.Context, from, to *url.URL, options remote.WriteOptions) error {
	if !options.ModTime.IsZero() {
		_ = os.Chtimes(from.Path, time.Time{}, options.ModTime) // Some mounts keep no times.
	}
	if !options.Replace {
		// Unlike a rename, a link fails if the name is taken. Not every file system has links.
		if err := os.Link(from.Path, to.Path); err == nil {
			return classify(os.Remove(from.Path))
		}
		if _, err := os.Lstat(to.Path); err == nil {
			return classify(fs.ErrExist)
		}
	}
	return classify(os.Rename(from.Path, to.Path))
}

func (conn) Remove(_ context.Context, u *url.URL) error { return classify(os.Remove(u.Path)) }
