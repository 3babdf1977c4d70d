package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const (
	// downloadsAtOnce hides round trips, and fills a link on which one connection is slow.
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
// A file that the daemon no longer has when its turn comes is left out.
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

	parts, err := root.OpenRoot(partsFolder)
	if err != nil {
		return DownloadTotals{}, err
	}
	defer parts.Close()
	d := &download{client: c, job: job, dest: root, parts: parts, options: options, notFound: map[string]string{}}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(downloadsAtOnce)
	for _, batch := range batchesOf(listed) {
		group.Go(func() error { return d.save(groupCtx, batch) })
	}
	if err := group.Wait(); err != nil {
		return d.totals, err
	}
	if err := d.checkNotFoundAreGone(ctx); err != nil {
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
	parts   *os.Root // the partsFolder in dest
	options DownloadOptions

	mu     sync.Mutex
	totals DownloadTotals
	// notFound has the version, by path, of each listed file for which the answer was 404.
	notFound map[string]string
}

func (d *download) noteNotFound(output api.Output) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notFound[output.Path] = output.Version
}

// checkNotFoundAreGone tells files that a running task has deleted, which is no fault, from those that a proxy has refused.
func (d *download) checkNotFoundAreGone(ctx context.Context) error {
	if len(d.notFound) == 0 {
		return nil
	}
	for output, err := range d.client.Outputs(ctx, d.job) {
		if err != nil {
			return err
		}
		if d.notFound[output.Path] == output.Version {
			return fmt.Errorf("download %q: the daemon lists it, but the answer was 404: let any proxy pass %%2F in paths", output.Path)
		}
	}
	return nil
}

func (d *download) count(more DownloadTotals) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.totals.Files += more.Files
	d.totals.Size += more.Size
	d.totals.Fetched += more.Fetched
}

// save brings a batch of files up to date in the destination.
func (d *download) save(ctx context.Context, batch []api.Output) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(batch), d.hasCopyOf)
	if len(missing) > 1 {
		missing = d.fetchTogether(ctx, missing)
	}
	for _, output := range batch {
		var err error
		if slices.Contains(missing, output) {
			err = d.fetch(ctx, output)
		}
		if errors.Is(err, model.ErrNotFound) {
			d.noteNotFound(output)
			continue
		}
		if err == nil && d.options.Delete {
			err = d.deleteRemote(ctx, output)
		}
		if err != nil {
			return fmt.Errorf("download %q: %w", output.Path, err)
		}
		d.count(DownloadTotals{Files: 1, Size: output.Size})
	}
	return nil
}

func (d *download) hasCopyOf(output api.Output) bool {
	info, err := d.dest.Stat(output.Path)
	if err != nil {
		return false
	}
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

// partName has the version in it, so that bytes of one version are never joined to those of another.
func partName(output api.Output) string {
	sum := sha256.Sum256([]byte(output.Version + "/" + output.Path))
	return hex.EncodeToString(sum[:16])
}

func (d *download) openPart(output api.Output, flag int) (*os.File, error) {
	// O_NONBLOCK means nothing to a plain file, but it spares package os four system calls.
	return d.parts.OpenFile(partName(output), os.O_WRONLY|os.O_CREATE|syscall.O_NONBLOCK|flag, 0o666)
}

// fetch completes a file's part, and gives it its name.
func (d *download) fetch(ctx context.Context, output api.Output) error {
	part, err := d.openPart(output, 0)
	if err != nil {
		return err
	}
	version, err := RetryWhileUnreachable(ctx, func() (string, error) { return d.fetchRest(ctx, output, part) })
	if err := cmp.Or(err, part.Close()); err != nil {
		return err
	}
	if version != quoted(output.Version) {
		// It has changed since it was listed. Today's time makes the next call fetch it again.
		return d.publish(output, time.Now())
	}
	return d.publish(output, output.Modified)
}

// publish gives a whole part its time and its name.
func (d *download) publish(output api.Output, modified time.Time) error {
	name := partName(output)
	if err := d.parts.Chtimes(name, time.Time{}, modified); err != nil {
		return err
	}
	err := d.dest.Rename(partsFolder+"/"+name, output.Path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.dest.MkdirAll(path.Dir(output.Path), 0o777); err != nil {
		return err
	}
	return d.dest.Rename(partsFolder+"/"+name, output.Path)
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
	d.count(DownloadTotals{Fetched: model.Bytes(fetched)})
	if _, isOfThisDisk := errors.AsType[*fs.PathError](err); err != nil && !isOfThisDisk {
		return "", d.client.unreachable(ctx, err)
	}
	return reply.Header.Get("ETag"), err
}
