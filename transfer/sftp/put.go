package sftp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"

	"github.com/sluice/sluice/transfer/remote"
)

func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ bool) error {
	name, err := pathOf(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	file, err := c.files.OpenFile(name, flags)
	if errors.Is(err, fs.ErrNotExist) {
		if err = c.files.MkdirAll(path.Dir(name)); err == nil {
			file, err = c.files.OpenFile(name, flags)
		}
	}
	if err != nil {
		return classify(err)
	}
	_, err = file.ReadFromWithConcurrency(io.NewSectionReader(content, 0, content.Size()), maxWindow/c.chunk)
	return classify(cmp.Or(err, file.Close()))
}

func (c *conn) Rename(ctx context.Context, from, to *url.URL, replace bool) error {
	source, err := pathOf(from)
	target, targetErr := pathOf(to)
	if err := cmp.Or(err, targetErr); err != nil {
		return err
	}
	defer c.watch(ctx)()
	if _, atomic := c.files.HasExtension("posix-rename@openssh.com"); replace && atomic {
		return classify(c.files.PosixRename(source, target))
	}
	// The protocol's own rename never replaces, and does not say why it failed.
	if err = classify(c.files.Rename(source, target)); !remote.Is(err, remote.Faulty) {
		return err
	}
	if _, statErr := c.files.Lstat(target); statErr != nil {
		return err
	}
	if !replace {
		return remote.Refusef(remote.Exists, "the file is there already")
	}
	if err := c.files.Remove(target); err != nil {
		return classify(err)
	}
	return classify(c.files.Rename(source, target))
}

func (c *conn) Remove(ctx context.Context, u *url.URL) error {
	name, err := pathOf(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	return classify(c.files.Remove(name))
}
