package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

// An openList is a list that is being read.
type openList struct {
	name     string
	rows     *lists.Reader
	resolver *resolver
	input    io.Closer
}

// openList opens the list at a URL or an absolute path, or standard input.
func (f *finder) openList(ctx context.Context, name, base string) (*openList, error) {
	at, in, err := f.openInput(ctx, name)
	if err != nil {
		return nil, err
	}
	l := &openList{name: listName(name), input: in}
	if l.rows, err = lists.Open(in, lists.Options{Columns: f.Columns, Live: name == "-"}); err != nil {
		_ = in.Close() // the error in reading it is the one that matters
		return nil, l.wrap(err)
	}
	if l.resolver, err = newResolver(f.remote, at, l.rows.Format, base); err != nil {
		l.close()
		return nil, l.wrap(err)
	}
	return l, nil
}

// openInput returns a list's bytes, and its URL unless it is standard input.
func (f *finder) openInput(ctx context.Context, name string) (model.URL, io.ReadCloser, error) {
	if name == "-" && f.stdin == nil {
		return "", nil, model.Invalidf("there is no standard input to read a list from: give a URL or a path")
	}
	if name == "-" {
		return "", interruptible(ctx, f.stdin), nil
	}
	if sent, isSent := model.ParseSentList(name); isSent {
		return f.openSent(ctx, sent)
	}
	at, err := locateExactly(name)
	if err != nil {
		return "", nil, err
	}
	in, err := f.remote.Read(ctx, at)
	return at, in, err
}

func (l *openList) close() {
	l.rows.Close()
	_ = l.input.Close() // it was only read
}

// listName is what messages call a list.
func listName(name string) string {
	if name == "-" {
		return "standard input"
	}
	if sent, isSent := model.ParseSentList(name); isSent {
		return path.Base(sent.Path)
	}
	return display(model.URL(name))
}

// interruptible lets a read of standard input end with ctx. The read itself
// cannot be stopped, so its goroutine lasts until more input or the end comes.
func interruptible(ctx context.Context, in io.Reader) io.ReadCloser {
	out, to := io.Pipe()
	stop := context.AfterFunc(ctx, func() { to.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(to, in)
		to.CloseWithError(err)
	}()
	return out
}

func (l *openList) wrap(err error) error { return fmt.Errorf("read %s: %w", l.name, err) }

// each calls take for every row, rejected ones too.
func (l *openList) each(ctx context.Context, take func(row) error) error {
	for count := 0; ; count++ {
		written, err := l.rows.Next()
		switch {
		case errors.Is(err, lists.ErrEnd) && count == 0:
			return model.Invalidf("%s lists no files", l.name)
		case errors.Is(err, lists.ErrEnd):
			return nil
		case err != nil:
			return l.wrap(err)
		}
		r, err := l.resolve(ctx, written)
		if err != nil {
			return err
		}
		if err := take(r); err != nil {
			return err
		}
	}
}

// resolve turns the text of a row into its files. It fails only if no row of the list could be resolved.
func (l *openList) resolve(ctx context.Context, written lists.Row) (row, error) {
	r := row{list: l.name, ordered: written.Ordered}
	r.savedRow = savedRow{Line: written.Line, Key: written.Key, Columns: written.Columns}
	r.header, r.Facts = l.rows.Columns()
	if written.Problem != "" {
		return r.rejected("%s", written.Problem), nil
	}
	var err error
	r.files, err = l.resolver.files(ctx, written.Files)
	switch {
	case errors.Is(err, errNoBase):
		return row{}, l.wrap(model.FieldErrorf("base", "line %d: %w", r.Line, err))
	case err != nil:
		return r.rejected("%v", err), nil
	}
	return r, nil
}
