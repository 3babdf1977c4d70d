// Package mirror is the executor of `sluice copy`. Each task puts one file at a destination, under its path.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// filesAtOnce is how many files are being put in place at once. The destination's streams are the real limit.
const filesAtOnce = 64

// ErrDiffers says that the destination has another file under the name, and one that is not known to be older.
var ErrDiffers = errors.New("a different file is there, and is not older than the source: move it away, or give `overwrite`")

// A Client reaches the sources and the destination.
type Client interface {
	upload.Lister
	Upload(ctx context.Context, up transfer.Upload) error
}

// An Executor copies files to one destination. It is an executor.Filter, and leaves out those that are there already.
type Executor struct {
	to        string // the URL of a directory
	overwrite bool
	client    Client
	index     *index
}

// New returns an Executor that puts files under the URL to.
func New(to string, overwrite bool, client Client) *Executor {
	return &Executor{to: to, overwrite: overwrite, client: client, index: newIndex(to, client)}
}

// Traits implements executor.Executor.
func (*Executor) Traits() executor.Traits { return executor.Traits{OwnSlots: filesAtOnce} }

// Close implements executor.Executor.
func (*Executor) Close(context.Context, bool) error { return nil }

// Run implements executor.Executor.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	for i, file := range a.Task.Files {
		if file.Modified.IsZero() { // A list gives no times.
			file.Modified = a.ModTimes[i]
		}
		err := x.put(ctx, file, a.Inputs[i])
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return executor.Outcome{Result: executor.Returned, Cause: "stopped"}
		default:
			return executor.Outcome{Result: executor.Failed, Cause: fmt.Sprintf("copy to %q: %v", file.Path, err)}
		}
	}
	return executor.Outcome{Result: executor.Succeeded}
}

func (x *Executor) put(ctx context.Context, file model.File, staged string) error {
	to, err := upload.Locate(x.to, file.Path)
	if err != nil {
		return err
	}
	temporary := upload.TemporaryName(file.Path)
	if path, local := localPath(to); local {
		if err := linkInto(path, temporary, staged, file.Modified); !errors.Is(err, errCannotLink) {
			return err
		}
	}

	content, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	return x.client.Upload(ctx, transfer.Upload{
		To:        to,
		Content:   io.NewSectionReader(content, 0, info.Size()),
		Temporary: temporary,
		ModTime:   file.Modified,
		Permit: func(taken bool, _ model.Bytes) error {
			if !taken || x.overwrite || x.index.isOutdated(file.Path) {
				return nil
			}
			return &remote.Error{Kind: remote.Exists, Err: ErrDiffers}
		},
	})
}

// isOlder compares whole seconds, which is all that many servers keep. A time that is not known is older than none.
func isOlder(there, source time.Time) bool {
	return !there.IsZero() && there.Unix() < source.Unix()
}
