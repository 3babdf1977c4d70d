package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// filesAtOnce is for one task. The destination's streams are the real limit.
const filesAtOnce = 32

var (
	errTaken = remote.Errorf(remote.Exists, "another file is there already: move it away, or give `overwrite`")
	errClash = errors.New("make each task's names differ, as with {path} or {#}")
)

// sendAll uploads the files under the attempt's {out}, and returns their records.
func (x *Executor) sendAll(ctx context.Context, a executor.Attempt) ([]model.OutputFile, error) {
	dir, err := a.Scratch()
	if err != nil {
		return nil, err
	}
	// A link that a task unpacked from its input must not send a file from elsewhere.
	scratch, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	files, size, err := listFiles(scratch)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	sent := x.vacateWhenRoom(ctx, a, size)
	defer sent()

	// One failure leaves the others to finish, so that none leaves a temporary file behind.
	var sending errgroup.Group
	sending.SetLimit(filesAtOnce)
	for _, file := range files {
		name, _ := file.UploadName()
		sending.Go(func() error { return x.send(ctx, a.Task.Number, scratch, name) })
	}
	return files, sending.Wait()
}

// listFiles returns the records of the files under {out}, and their total size.
func listFiles(scratch *os.Root) (files []model.OutputFile, size model.Bytes, err error) {
	const out = command.UploadFolder
	err = fs.WalkDir(scratch.FS(), out, func(name string, entry fs.DirEntry, err error) error {
		if name == out && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		shown := "{out}" + strings.TrimPrefix(name, out)
		info, err := scratch.Stat(name)
		if err != nil || !info.Mode().IsRegular() || name == out {
			return fmt.Errorf("%s cannot be uploaded: write plain files under {out}, and copy rather than link", shown)
		}
		files = append(files, model.OutputFile{Path: shown, Size: model.Bytes(info.Size())})
		size += model.Bytes(info.Size())
		return nil
	})
	return files, size, err
}

// Locate returns the URL of the file with a name under {out}.
func Locate(destination, name string) (model.URL, error) {
	u, err := model.URL(destination).Parse()
	if err != nil {
		return "", err
	}
	u.Path = strings.TrimSuffix(u.Path, "/") + "/" + name
	u.RawPath = ""
	return model.URL(u.String()), nil
}

// TemporaryName is what the file that key stands for is called until it is whole. Each attempt uses the same
// name, and so clears up after one that was killed. It does not end in ".part", which Nextcloud and ownCloud refuse.
func TemporaryName(key string) string {
	return fmt.Sprintf(".sluice-%.10x.tmp", sha256.Sum256([]byte(key)))
}

func (x *Executor) send(ctx context.Context, task int64, scratch *os.Root, name string) error {
	to, err := Locate(x.job.UploadTo, name)
	if err != nil {
		return err
	}
	// A process that the task has left may have put a named pipe there, which a plain open would wait on.
	file, err := scratch.OpenFile(path.Join(command.UploadFolder, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = x.sender.Upload(ctx, transfer.Upload{
		To:        to,
		Content:   io.NewSectionReader(file, 0, info.Size()),
		Temporary: TemporaryName(fmt.Sprint(x.siteID, "/", x.job.ID, "/", name)),
		Permit: func(taken bool, present model.Bytes) error {
			claim := model.UploadClaim{Task: task, Size: model.Bytes(info.Size()), Former: model.UnknownSize}
			if taken {
				claim.Former = present
			}
			return x.claims.ClaimUpload(ctx, x.job.ID, name, func(held model.UploadClaim) (model.UploadClaim, error) {
				return claim, x.checkClaim(held, claim, taken)
			})
		},
	})
	if remote.Is(err, remote.Exists) {
		// Somebody else may have taken the name since it was claimed.
		err = errors.Join(errTaken, x.claims.ClaimUpload(ctx, x.job.ID, name, releaseClaim))
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", to, err)
	}
	return nil
}

// checkClaim decides whether a claim may take the place of the one that is held. Taken says that a file is there.
func (x *Executor) checkClaim(held, claim model.UploadClaim, taken bool) error {
	sizeMatches := claim.Former >= 0 && (claim.Former == held.Size || claim.Former == held.Former)
	sentByThisTask := held.Task == claim.Task && sizeMatches
	switch {
	case held.Task != 0 && held.Task != claim.Task:
		return fmt.Errorf("task %d has written the same name: %w", held.Task, errClash)
	case taken && !sentByThisTask && !x.job.Overwrite:
		return errTaken
	default:
		return nil
	}
}

func releaseClaim(model.UploadClaim) (model.UploadClaim, error) { return model.UploadClaim{}, nil }
