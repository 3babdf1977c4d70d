package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A file has enough parts for every stream, and more if a cut would otherwise lose more than largePart.
	usualParts, largePart = DefaultMaxStreams, 64 << 20
	// abandonFor bounds the tidying after an upload that has failed or been stopped.
	abandonFor = 5 * time.Second
)

// errStartOver says that the server may no longer hold the parts.
var errStartOver = errors.New("the parts could not be put together")

// partsOf is how many equal parts a file of that size is sent in, where a server takes parts.
func partsOf(size int64) int64 {
	return max(1, min(size/remote.SmallestPart, max(usualParts, size/largePart), remote.MostParts))
}

// sendParts sends each part on whichever stream is free. One that is cut off is sent again alone.
func (d *delivery) sendParts(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			d.abandon(ctx)
		}
	}()
	size := d.Content.Size()
	count := partsOf(size)
	receipts := make([]string, count)
	parts, going := errgroup.WithContext(ctx)
	parts.SetLimit(d.host.pool.MaxStreams)
	for i := int64(0); i < count && going.Err() == nil; i++ {
		start, end := size*i/count, size*(i+1)/count
		parts.Go(func() error {
			return d.persist(going, func(ctx context.Context, s *sending) (err error) {
				part := remote.Part{Upload: d.upload, Index: int(i), Offset: start, Content: s.watched(io.NewSectionReader(d.Content, start, end-start))}
				receipts[i], err = s.conn.(remote.Splitter).PutPart(ctx, d.draft, part)
				return err
			})
		})
	}
	if err := cmp.Or(parts.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	return d.assemble(ctx, receipts)
}

func (d *delivery) assemble(ctx context.Context, receipts []string) error {
	tried := false
	return d.persist(ctx, func(ctx context.Context, s *sending) (err error) {
		if store, ok := s.conn.(remote.ObjectStore); ok {
			s.watchdog.allow(4 * s.watchdog.stall) // a server may copy the parts
			err = store.Join(ctx, d.to, d.upload, receipts, d.writeOptions(d.taken))
		} else {
			err = s.finish(ctx)
		}
		// An earlier try may have got further than we heard, or have found the parts spoilt and removed them.
		if tried && (remote.Is(err, remote.Missing) || remote.Is(err, remote.Exists) || errors.Is(err, errLost)) {
			return own(fmt.Errorf("%w: %w", errStartOver, err))
		}
		tried = true
		return err
	})
}

// abandon tries to remove the parts, which S3 bills for though no listing shows
// them. It makes a connection of its own, since the pool may be closing.
func (d *delivery) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonFor)
	defer cancel()
	conn, err := d.host.pool.Dialer(d.host.account).Dial(ctx, d.to)
	if err != nil {
		return
	}
	defer conn.Close()
	if store, ok := conn.(remote.ObjectStore); ok {
		_ = store.Abandon(ctx, d.to, d.upload)
	} else {
		_ = conn.(remote.Renamer).Remove(ctx, d.draft)
	}
}
