package catalog

import (
	"context"
	"io"

	"github.com/sluice/sluice/model"
)

// openSent is openInput for a list that a client has sent. It is read as if it lay at its path.
func (f *finder) openSent(ctx context.Context, sent model.SentList) (model.URL, io.ReadCloser, error) {
	at, err := locateExactly(sent.Path)
	if err != nil {
		return "", nil, err
	}
	in, err := f.listing.store.OpenList(ctx, f.Owner, sent.Digest)
	return at, io.NopCloser(in), err
}
