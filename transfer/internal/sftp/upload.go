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

const createFlags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC

func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	return c.write(ctx, u, createFlags, remote.Part{Content: content})
}

// Splits is false for other servers, some of which pass a file on to a store that cannot seek.
func (c *conn) Splits() bool { return c.isOpenSSH() }

func (c *conn) Begin(ctx context.Context, u *url.URL, _ remote.WriteOptions) (string, error) {
	return "", c.write(ctx, u, createFlags, remote.Part{Content: io.NewSectionReader(nil, 0, 0)})
}

func (c *conn) PutPart(ctx context.Context, u *url.URL, part remote.Part) (string, error) {
	return "", c.write(ctx, u, os.O_WRONLY, part)
}

func (c *conn) write(ctx context.Context, u *url.URL, flags int, part remote.Part) error {
	name, err := pathOf(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	file, err := c.files.OpenFile(name, flags)
	if errors.Is(err, fs.ErrNotExist) && flags == createFlags {
		if err = c.files.MkdirAll(path.Dir(name)); err == nil {
			file, err = c.files.OpenFile(name, flags)
		}
	}
	if err != nil {
		return classify(err)
	}
	if _, err = file.Seek(part.Offset, io.SeekStart); err == nil {
		_, err = file.ReadFromWithConcurrency(io.NewSectionReader(part.Content, 0, part.Content.Size()), maxWindow/c.chunk)
	}
	return classify(cmp.Or(err, file.Close()))
}

func (c *conn) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	source, sourceErr := pathOf(from)
	target, targetErr := pathOf(to)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return err
	}
	defer c.watch(ctx)()
	if !options.ModTime.IsZero() {
		// A server that will not set a time is no error, and a lost connection fails the rename too.
		_ = c.files.Chtimes(source, options.ModTime, options.ModTime)
	}
	_, canReplace := c.files.HasExtension("posix-rename@openssh.com")
	if options.Replace && canReplace {
		return classify(c.files.PosixRename(source, target))
	}
	// The protocol's own rename never replaces, and does not say why it failed.
	err := classify(c.files.Rename(source, target))
	if !remote.Is(err, remote.Faulty) {
		return err
	}
	if _, statErr := c.files.Lstat(target); statErr != nil {
		return err
	}
	if !options.Replace {
		return remote.Errorf(remote.Exists, "the file is there already")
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
