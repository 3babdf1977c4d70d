package client

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A request costs both ends more than a small file does, so neighbours are fetched together, as one archive.
// A batch is small, so that there are enough of them for all connections and little is lost if one breaks.
const (
	maxBatchFiles = 200
	maxBatchBytes = 1 << 20
)

// batchesOf divides outputs into runs that are within the limits of a batch. A larger file is a batch by itself.
func batchesOf(outputs []api.Output) (batches [][]api.Output) {
	for len(outputs) > 0 {
		count, size := 1, outputs[0].Size
		for count < min(len(outputs), maxBatchFiles) && size+outputs[count].Size <= maxBatchBytes {
			size += outputs[count].Size
			count++
		}
		batches = append(batches, outputs[:count])
		outputs = outputs[count:]
	}
	return batches
}

// fetchTogether saves what it can of a batch with one request, and returns the other files.
// It reports no error, because fetching those one by one either succeeds or names the file and the cause.
func (d *download) fetchTogether(ctx context.Context, batch []api.Output) (left []api.Output) {
	var request api.ArchiveRequest
	for _, output := range batch {
		request.Files = append(request.Files, api.ArchiveFile{EscapedPath: output.EscapedPath, Version: output.Version})
	}
	reply, err := d.client.send(ctx, http.MethodPost, jobPath(d.job)+"/archive", request)
	if err != nil {
		return batch
	}
	defer reply.Body.Close()
	archive := tar.NewReader(bufio.NewReaderSize(reply.Body, 64<<10))
	buffer := make([]byte, 32<<10)
	for {
		header, err := archive.Next()
		if err != nil {
			return append(left, batch...)
		}
		// The files come in the order in which they were asked for, without those that have changed or gone.
		i := slices.IndexFunc(batch, func(output api.Output) bool { return output.Path == header.Name })
		if i < 0 || d.saveWhole(batch[i], archive, buffer) != nil {
			return append(left, batch...)
		}
		left = append(left, batch[:i]...)
		batch = batch[i+1:]
	}
}

// saveWhole saves content, which is all of the version that was listed.
func (d *download) saveWhole(output api.Output, content io.Reader, buffer []byte) error {
	part, err := d.openPart(output, os.O_TRUNC)
	if err != nil {
		return err
	}
	// The wrapper hides ReadFrom, which would allocate another buffer for each file.
	fetched, err := io.CopyBuffer(struct{ io.Writer }{part}, content, buffer)
	d.count(DownloadTotals{Fetched: model.Bytes(fetched)})
	if err := cmp.Or(err, part.Close()); err != nil {
		return err
	}
	return d.publish(output, output.Modified)
}
