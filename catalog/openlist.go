package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

// An openList is a list that is being read.
type openList struct {
	name     string
	rows     *lists.Reader
	resolver *resolver
	close    func()
}

// openList opens the list at a URL or an absolute path, or standard input.
func (f *finder) openList(ctx context.Context, name, base string) (*openList, error) {
	l := &openList{name: listName(name)}
	var at model.URL
	var in io.ReadCloser
	var err error
	switch {
	case name != "-":
		if at, err = locateExactly(name); err == nil {
			in, err = f.remote.Read(ctx, at)
		}
	case f.stdin != nil:
		in = interruptible(ctx, f.stdin)
	default:
		err = model.Invalidf("there is no standard input to read a list from: give a URL or a path")
	}
	if err != nil {
		return nil, err
	}
	l.close = func() { _ = in.Close() }
	if l.rows, err = lists.Open(in, lists.Options{Columns: f.Columns, Live: name == "-"}); err == nil {
		l.close = func() { l.rows.Close(); _ = in.Close() }
		l.resolver, err = newResolver(f.remote, at, l.rows.Format, base)
	}
	if err != nil {
		l.close()
		return nil, l.blame(err)
	}
	return l, nil
}

// listName is what messages call a list.
func listName(name string) string {
	if name == "-" {
		return "standard input"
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

func (l *openList) blame(err error) error { return fmt.Errorf("read %s: %w", l.name, err) }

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
			return l.blame(err)
		}
		columns, facts := l.rows.Columns()
		r := row{list: l.name, ordered: written.Ordered, entry: entry{Line: written.Line, Key: written.Key, Columns: written.Columns, Facts: facts}}
		if written.Problem == "" {
			r.files, err = l.resolver.files(ctx, written.Files)
			if errors.Is(err, errNoBase) {
				return l.blame(model.Invalidf("line %d: %w", r.Line, err))
			} else if err != nil {
				written.Problem = err.Error()
			}
		}
		if written.Problem != "" {
			r = r.reject(written.Problem)
		}
		r.header = columns
		if err := take(r); err != nil {
			return err
		}
	}
}
