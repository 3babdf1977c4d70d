package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// Put syncs the file, because the only other copy is about to be deleted.
func (conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ bool) error {
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o777); err != nil {
		return classify(err)
	}
	file, err := os.Create(u.Path)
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

func (conn) Rename(_ context.Context, from, to *url.URL, replace bool) error {
	if !replace {
		// Unlike a rename, a link fails if the name is taken. Not every file system has them.
		if err := os.Link(from.Path, to.Path); err == nil {
			return classify(os.Remove(from.Path))
		} else if _, err := os.Lstat(to.Path); err == nil {
			return classify(fs.ErrExist)
		}
	}
	return classify(os.Rename(from.Path, to.Path))
}

func (conn) Remove(_ context.Context, u *url.URL) error { return classify(os.Remove(u.Path)) }
