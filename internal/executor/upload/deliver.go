package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	out = "out"
	// filesAtOnce is for one task. The destination's streams are the real limit.
	filesAtOnce = 32
)

var errTaken = remote.Errorf(remote.Exists, "another file is there already: move it away, or give --overwrite")

func (x *Executor) deliver(ctx context.Context, a executor.Attempt) error {
	dir, err := a.Scratch()
	if err != nil {
		return err
	}
	// A link that a task unpacked from its input must not send a file from elsewhere.
	scratch, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	paths, size, err := outputs(scratch)
	if err != nil || len(paths) == 0 {
		return err
	}
	defer x.vacate(ctx, a, size)()

	// One failure leaves the others to finish, so that none leaves a temporary file behind.
	var sending errgroup.Group
	sending.SetLimit(filesAtOnce)
	for _, path := range paths {
		sending.Go(func() error { return x.send(ctx, a.Task.Number, scratch, path) })
	}
	return sending.Wait()
}

// outputs lists the files under {out}, by their paths in the scratch.
func outputs(scratch *os.Root) (paths []string, size model.Bytes, err error) {
	err = fs.WalkDir(scratch.FS(), out, func(path string, entry fs.DirEntry, err error) error {
		if path == out && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := scratch.Stat(path)
		if err != nil || !info.Mode().IsRegular() || path == out {
			return fmt.Errorf("{out}%s cannot be uploaded: write plain files under {out}, and copy rather than link", strings.TrimPrefix(path, out))
		}
		paths, size = append(paths, path), size+model.Bytes(info.Size())
		return nil
	})
	return paths, size, err
}

func (x *Executor) send(ctx context.Context, task int64, scratch *os.Root, path string) error {
	name := strings.TrimPrefix(path, out+"/")
	to, err := model.URL(x.job.UploadTo).Parse()
	if err != nil {
		return err
	}
	to.Path, to.RawPath = strings.TrimSuffix(to.Path, "/")+"/"+name, ""
	file, err := scratch.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	up := transfer.Upload{
		To: model.URL(to.String()), Content: io.NewSectionReader(file, 0, info.Size()),
		// Each attempt uses the same name, and so clears up after one that was killed.
		Temporary: fmt.Sprintf(".sluice-%.10x.part", sha256.Sum256(fmt.Append(nil, x.siteID, "/", x.job.ID, "/", name))),
		Permit: func(taken bool, present model.Bytes) error {
			return x.ledger.ClaimUpload(ctx, x.job.ID, name, func(held model.UploadClaim) (model.UploadClaim, error) {
				claim := model.UploadClaim{Task: task, Size: model.Bytes(info.Size()), Former: model.UnknownSize}
				if taken {
					claim.Former = present
				}
				return claim, x.permit(held, claim, taken)
			})
		},
	}
	if err = x.sender.Upload(ctx, up); remote.Is(err, remote.Exists) {
		// Somebody else may have taken the name since it was claimed.
		err = errors.Join(errTaken, x.ledger.ClaimUpload(ctx, x.job.ID, name, disown))
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", up.To, err)
	}
	return nil
}

// permit decides whether a claim may take the place of the one that is held.
func (x *Executor) permit(held, claim model.UploadClaim, taken bool) error {
	ours := held.Task == claim.Task && claim.Former >= 0 && (claim.Former == held.Size || claim.Former == held.Former)
	switch {
	case held.Task != 0 && held.Task != claim.Task:
		return fmt.Errorf("task %d has written the same name: make each task's names differ, as with {path} or {#}", held.Task)
	case taken && !ours && !x.job.Overwrite:
		return errTaken
	}
	return nil
}

func disown(model.UploadClaim) (model.UploadClaim, error) { return model.UploadClaim{}, nil }
