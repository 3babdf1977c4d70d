package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// ErrPastEnd says that a file ends before the offset that was asked for.
var ErrPastEnd = errors.New("the file ends before that offset")

// A FilePart is all or part of a staged file. The caller closes its Body.
type FilePart struct {
	Body io.ReadCloser
	// Offset is where Body begins, and Size is that of the whole file.
	Offset, Size model.Bytes
	// Version is equal in two parts only if they are of the same copy.
	Version string
}

// StagedFile downloads one of a lease's Downloads from an offset on. A length of zero means all the rest.
func (c *Client) StagedFile(ctx context.Context, job string, file model.FileID, offset, length model.Bytes) (FilePart, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(c.base, jobPath(job), "/files/", file), nil)
	if err != nil {
		return FilePart{}, err
	}
	switch {
	case length > 0:
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	case offset > 0:
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	reply, err := c.roundTrip(request)
	if problem, refused := errors.AsType[*api.Problem](err); refused && problem.Status == http.StatusRequestedRangeNotSatisfiable {
		return FilePart{}, ErrPastEnd
	}
	if err != nil {
		return FilePart{}, err
	}
	part := FilePart{Body: reply.Body, Size: model.Bytes(reply.ContentLength), Version: reply.Header.Get("ETag")}
	if reply.StatusCode == http.StatusPartialContent {
		var last model.Bytes
		if _, err := fmt.Sscanf(reply.Header.Get("Content-Range"), "bytes %d-%d/%d", &part.Offset, &last, &part.Size); err != nil {
			return FilePart{}, errors.Join(fmt.Errorf("read the range of file %d: %w", file, err), reply.Body.Close())
		}
	}
	return part, nil
}

// NodeCall is for `sluice worker`, whose calls as a node may change from one version to the next.
// The body may be nil. The caller closes the reply, which can also be written to if it has been upgraded.
func (c *Client) NodeCall(ctx context.Context, job, call string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+jobPath(job)+"/nodes/"+call, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	reply, err := c.roundTrip(request)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}
