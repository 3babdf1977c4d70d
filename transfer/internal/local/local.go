// Package local reads and writes files that this machine can open, such as those on a slow mount.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// entriesAtOnce bounds the memory of a listing. Each batch is sorted, so that order is the same on every machine.
const entriesAtOnce = 100_000

var errChanged = errors.New("the file changed while it was being read")

// New returns the Dialer for file URLs.
func New(*remote.Access) remote.Dialer { return conn{} }

type conn struct{}

func (conn) Dial(_ context.Context, u *url.URL) (remote.Conn, error) {
	if u.Host != "" && u.Host != "localhost" {
		return nil, remote.Errorf(remote.Unusable, "a file URL has three slashes, as in file:///%s", u.Host)
	}
	return conn{}, nil
}

func (conn) Close() error { return nil }

func (conn) Stat(_ context.Context, u *url.URL) (remote.Entry, error) {
	info, err := os.Stat(u.Path)
	if err != nil {
		return remote.Entry{}, classify(err)
	}
	return describe(info), nil
}

func (conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	d, err := os.OpenFile(dir.Path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return classify(err)
	}
	defer d.Close()
	for ctx.Err() == nil {
		names, err := d.Readdirnames(entriesAtOnce)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return classify(err)
		}
		slices.Sort(names)
		for _, name := range names {
			// A broken link passes as a file, so that it fails in plain view.
			entry := remote.Entry{Name: name, Size: model.UnknownSize}
			if info, err := os.Stat(filepath.Join(dir.Path, name)); err == nil {
				if !info.IsDir() && !info.Mode().IsRegular() {
					continue
				}
				entry = describe(info)
			}
			if err := each(entry); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	// Without O_NONBLOCK, opening a pipe would wait for a writer.
	file, err := os.OpenFile(r.URL.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, classify(err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = remote.Errorf(remote.Unusable, "%s is not a regular file", r.URL.Path)
	case r.Offset > 0 && int64(r.Offset) >= info.Size():
		err = remote.Errorf(remote.OutOfRange, "the file has only %d bytes", info.Size())
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	b := &body{ctx: ctx, file: file, version: version(info), at: int64(r.Offset), end: info.Size()}
	if r.Length > 0 {
		b.end = min(b.end, int64(r.Offset+r.Length))
	}
	size := model.Bytes(info.Size())
	return &remote.Body{ReadCloser: b, Offset: r.Offset, Size: size, Version: b.version, ModTime: info.ModTime(), Ranges: true}, nil
}

type body struct {
	ctx     context.Context
	file    *os.File
	version string
	at, end int64
}

func (b *body) Read(into []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	n, err := b.file.ReadAt(into[:min(int64(len(into)), b.end-b.at)], b.at)
	if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	if b.at+int64(n) < b.end {
		b.at += int64(n)
		return n, err
	}
	// The last bytes are held back from a file that was rewritten meanwhile, or it would pass for whole.
	if info, err := b.file.Stat(); err != nil || version(info) != b.version {
		return 0, errChanged
	}
	b.at = b.end
	return n, io.EOF
}

func (b *body) Close() error { return b.file.Close() }

func describe(info fs.FileInfo) remote.Entry {
	entry := remote.Entry{Name: info.Name(), Dir: info.IsDir(), Size: model.UnknownSize, ModTime: info.ModTime()}
	if info.Mode().IsRegular() {
		entry.Size = model.Bytes(info.Size())
	}
	return entry
}

func version(info fs.FileInfo) string {
	return fmt.Sprintf("%d %d %d", info.Sys().(*syscall.Stat_t).Ino, info.ModTime().UnixNano(), info.Size())
}

func classify(err error) error {
	verdict := remote.Faulty
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		verdict = remote.Missing
	case errors.Is(err, fs.ErrExist):
		verdict = remote.Exists
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG),
		errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.EROFS):
		verdict = remote.Unusable
	}
	return &remote.Error{Kind: verdict, Err: err}
}
