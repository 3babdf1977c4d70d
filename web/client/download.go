package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const (
	// downloadsAtOnce hides the round trips of small files.
	downloadsAtOnce = 16
	// partsFolder, in the destination, holds the files that are not whole yet.
	partsFolder = ".sluice-get.part"
)

// DownloadOptions change what Download does.
type DownloadOptions struct {
	// Delete removes each file from the daemon once it is safely on this disk.
	Delete bool
}

// DownloadTotals say what Download has done.
type DownloadTotals struct {
	// Files and Size are those of all the outputs, whether or not they were there already.
	Files int         `json:"files"`
	Size  model.Bytes `json:"size"`
	// Fetched is how much crossed the network this time.
	Fetched model.Bytes `json:"fetched"`
}

// Download copies a job's outputs into a folder. A file appears there only when it is whole. One that is
// there with the same size and time is left alone, and one that an earlier call left unfinished is carried on.
func (c *Client) Download(ctx context.Context, job, dest string, options DownloadOptions) (DownloadTotals, error) {
	listed, err := c.listForDownload(ctx, job, options)
	if err != nil {
		return DownloadTotals{}, err
	}
	if err := os.MkdirAll(path.Join(dest, partsFolder), 0o777); err != nil {
		return DownloadTotals{}, model.Invalidf("%w; choose another folder to download to", err)
	}
	// The daemon chooses the names, and none may lead out of the folder.
	root, err := os.OpenRoot(dest)
	if err != nil {
		return DownloadTotals{}, err
	}
	defer root.Close()

	d := &download{client: c, job: job, dest: root, options: options}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloadsAtOnce)
	for _, output := range listed {
		group.Go(func() error {
			if err := d.save(ctx, output); err != nil {
				return fmt.Errorf("download %q: %w", output.Path, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return d.totals, err
	}
	return d.totals, root.RemoveAll(partsFolder)
}

func (c *Client) listForDownload(ctx context.Context, job string, options DownloadOptions) ([]api.Output, error) {
	var listed []api.Output
	for output, err := range c.Outputs(ctx, job) {
		if err != nil {
			return nil, err
		}
		listed = append(listed, output)
	}
	if !options.Delete {
		return listed, nil
	}
	// A task that has ended by now has changed the version of whatever it wrote after the listing.
	status, err := c.Job(ctx, job)
	if err != nil && !errors.Is(err, model.ErrNotFound) {
		return nil, err
	}
	if status.Running > 0 {
		return nil, model.Mark(model.ErrConflict, fmt.Errorf(
			"tasks of %s are running, and may still be writing what would be deleted: pause the job, or wait for its end", job))
	}
	return listed, nil
}

// A download is one call of Download.
type download struct {
	client  *Client
	job     string
	dest    *os.Root
	options DownloadOptions

	mu     sync.Mutex
	totals DownloadTotals
}

func (d *download) save(ctx context.Context, output api.Output) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if info, err := d.dest.Stat(output.Path); err != nil || !isCopyOf(info, output) {
		if err := d.fetch(ctx, output); err != nil {
			return err
		}
	}
	if d.options.Delete {
		if err := d.deleteRemote(ctx, output); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.totals.Files++
	d.totals.Size += output.Size
	return nil
}

func isCopyOf(info fs.FileInfo, output api.Output) bool {
	// Some file systems keep only whole seconds.
	sameTime := info.ModTime().Equal(output.Modified) || info.ModTime().Equal(output.Modified.Truncate(time.Second))
	return sameTime && info.Size() == int64(output.Size)
}

// deleteRemote first makes sure that the copy would survive a power cut, since it is about to be the only one.
func (d *download) deleteRemote(ctx context.Context, output api.Output) error {
	for _, name := range []string{output.Path, path.Dir(output.Path)} {
		file, err := d.dest.Open(name)
		if err != nil {
			return err
		}
		if err := cmp.Or(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return d.client.deleteVersion(ctx, d.job, output)
}

// fetch completes a file's part, and gives it its name.
func (d *download) fetch(ctx context.Context, output api.Output) error {
	// The version is in the name, so that bytes of one version are never joined to those of another.
	partName := fmt.Sprintf("%s/%.16x", partsFolder, sha256.Sum256([]byte(output.Version+"/"+output.Path)))
	part, err := d.dest.OpenFile(partName, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	version, err := RetryWhileUnreachable(ctx, func() (string, error) { return d.fetchRest(ctx, output, part) })
	if err := cmp.Or(err, part.Close()); err != nil {
		return err
	}
	// A file that has changed since it was listed keeps today's time, so the next call fetches it again.
	if version == quoted(output.Version) {
		if err := d.dest.Chtimes(partName, time.Time{}, output.Modified); err != nil {
			return err
		}
	}
	err = d.dest.Rename(partName, output.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.dest.MkdirAll(path.Dir(output.Path), 0o777); err == nil {
			err = d.dest.Rename(partName, output.Path)
		}
	}
	return err
}

func quoted(version string) string { return `"` + version + `"` }

// fetchRest adds to part what it lacks, and returns the ETag of what it then holds.
func (d *download) fetchRest(ctx context.Context, output api.Output, part *os.File) (etag string, err error) {
	have, err := part.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.client.base+outputPath(d.job, output.Path), nil)
	if err != nil {
		return "", err
	}
	if have > 0 && have < int64(output.Size) {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
		request.Header.Set("If-Range", quoted(output.Version))
	}
	reply, err := d.client.roundTrip(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if have > 0 && reply.StatusCode != http.StatusPartialContent {
		_, err := part.Seek(0, io.SeekStart)
		if err := cmp.Or(err, part.Truncate(0)); err != nil {
			return "", err
		}
	}
	fetched, err := io.Copy(part, reply.Body)
	d.mu.Lock()
	d.totals.Fetched += model.Bytes(fetched)
	d.mu.Unlock()
	if _, isOfThisDisk := errors.AsType[*fs.PathError](err); err != nil && !isOfThisDisk {
		return "", d.client.unreachable(ctx, err)
	}
	return reply.Header.Get("ETag"), err
}
