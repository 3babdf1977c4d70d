package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A file has enough parts for every stream, and more if a cut would otherwise lose more than largePart.
	usualParts, largePart = DefaultMaxStreams, 64 << 20
	// abandonTimeout bounds the tidying after an upload that has failed or been stopped.
	abandonTimeout = 5 * time.Second
)

// errPartsLost says that the server may no longer hold the parts.
var errPartsLost = errors.New("the parts could not be put together")

// partSize is the size of the parts that a file is sent in, where a server takes
// parts. Only the last may differ, and it is no larger, as some stores insist.
func partSize(size int64) int64 {
	count := max(1, min(size/remote.SmallestPart, max(usualParts, size/largePart), remote.MostParts))
	return (size + count - 1) / count
}

// sendParts sends each part on whichever stream is free. One that is cut off is sent again alone.
func (u *uploader) sendParts(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			u.abandon(ctx)
		}
	}()
	size := u.file.Content.Size()
	each := partSize(size)
	receipts := make([]string, (size+each-1)/each)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(u.pool.config.MaxStreams)
	for i := 0; i < len(receipts) && groupCtx.Err() == nil; i++ {
		offset := int64(i) * each
		content := io.NewSectionReader(u.file.Content, offset, min(each, size-offset))
		group.Go(func() error {
			return u.do(groupCtx, func(lease *hostpool.Lease) (err error) {
				part := remote.Part{Upload: u.id, Index: i, Offset: offset, Content: u.metered(lease, content)}
				receipts[i], err = lease.Conn.(remote.Splitter).PutPart(lease.Context(), u.draft, part)
				return err
			})
		})
	}
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	return u.joinParts(ctx, receipts)
}

func (u *uploader) joinParts(ctx context.Context, receipts []string) error {
	tried := false
	return u.do(ctx, func(lease *hostpool.Lease) (err error) {
		if store, ok := lease.Conn.(remote.ObjectStore); ok {
			lease.Extend(4 * u.pool.config.Stall) // The server may copy the parts.
			err = store.Join(lease.Context(), u.to, u.id, receipts, u.writeOptions(u.taken))
		} else {
			err = u.finish(lease)
		}
		// An earlier try may have got further than we heard, or have found the parts spoilt and removed them.
		if tried && (remote.Is(err, remote.Missing) || remote.Is(err, remote.Exists) || errors.Is(err, errLost)) {
			return hostpool.Local(fmt.Errorf("%w: %w", errPartsLost, err))
		}
		tried = true
		return err
	})
}

// abandon tries to remove the parts, which S3 bills for though no listing shows them.
func (u *uploader) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	// The upload has failed already, and its own error is the one to report.
	_ = u.pool.hosts.DoOnce(ctx, u.request.Target, func(ctx context.Context, conn remote.Conn) error {
		if store, ok := conn.(remote.ObjectStore); ok {
			return store.Abandon(ctx, u.to, u.id)
		}
		return conn.(remote.Renamer).Remove(ctx, u.draft)
	})
}
