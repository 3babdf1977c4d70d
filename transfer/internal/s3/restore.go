package s3

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// restoreBatch is small because S3 takes one object a request, and batches go on separate streams.
	restoreBatch = 4
	// restoreDays is how long a restored copy is kept, and paid for. It may wait
	// in the recall window for about as long as a restore takes, which is up to two days.
	restoreDays = 3
	// restoreID stands for the ID of a request, which S3 does not have.
	restoreID = "restore"

	intelligentTiering = "INTELLIGENT_TIERING"
)

func isArchiveClass(class string) bool { return class == "GLACIER" || class == "DEEP_ARCHIVE" }

// noteClass learns from a listed or described object whether the bucket has an archive.
func (b *bucket) noteClass(class string) {
	if isArchiveClass(class) {
		b.hasArchive.Store(true)
	}
	if class == intelligentTiering {
		b.hasTiering.Store(true)
	}
}

// Tape implements remote.Recaller.
func (c *conn) Tape() remote.Tape {
	// A listing does not say which tier of Intelligent-Tiering an object is in.
	tape := remote.Tape{Batch: restoreBatch, ShownInListings: !c.bucket.hasTiering.Load(), NeedsConsent: c.settings.restore == ""}
	switch {
	case c.bucket.servesArchive.Load():
		tape.Presence = remote.TapeAbsent
	case c.bucket.hasArchive.Load():
		tape.Presence = remote.TapeFound
	}
	return tape
}

// An archiveState is what HEAD says of an object's restore.
type archiveState struct {
	// archived says that it cannot be read now, and restoring that it has been asked for.
	archived, restoring bool
	class               string
}

func (c *conn) archiveStateOf(ctx context.Context, u *url.URL) (archiveState, error) {
	object, err := c.head(ctx, u, 0)
	if err != nil {
		return archiveState{}, err
	}
	header := c.response.Header
	s := archiveState{class: header.Get("X-Amz-Storage-Class")}
	s.restoring = object.Restore != nil && object.Restore.OngoingRestore
	restored := object.Restore != nil && !s.restoring
	s.archived = !restored && (isArchiveClass(s.class) || header.Get("X-Amz-Archive-Status") != "")
	if s.archived {
		c.bucket.hasArchive.Store(true)
	}
	return s, nil
}

// Locate implements remote.Recaller.
func (c *conn) Locate(ctx context.Context, files []*url.URL) ([]remote.FileState, error) {
	return remote.EachState(files, func(u *url.URL) (remote.Locality, error) {
		state, err := c.archiveStateOf(ctx, u)
		if remote.Is(err, remote.Missing) || remote.Is(err, remote.Unauthorized) || remote.Is(err, remote.Unusable) {
			return remote.Online, nil // The download will say what is wrong.
		}
		if err != nil || !state.archived {
			return remote.Online, err
		}
		return c.confirmArchived(ctx, u)
	})
}

// confirmArchived tries to read one archived object of a bucket, because some stores use
// Amazon's names for classes that can be read at once.
func (c *conn) confirmArchived(ctx context.Context, u *url.URL) (remote.Locality, error) {
	if c.bucket.servesArchive.Load() {
		return remote.Online, nil
	}
	if c.bucket.refusesArchive.Load() {
		return remote.OnTape, nil
	}
	body, err := c.get(ctx, remote.Request{URL: u, Length: 1})
	if remote.Is(err, remote.Offline) {
		return remote.OnTape, nil
	}
	if err != nil {
		return remote.Online, err
	}
	body.Close()
	// Amazon would have answered so too, if a restore had ended in between.
	state, err := c.archiveStateOf(ctx, u)
	if state.archived {
		c.bucket.servesArchive.Store(true)
	}
	return remote.Online, err
}

// Recall implements remote.Recaller.
func (c *conn) Recall(ctx context.Context, files []*url.URL) (string, error) {
	for _, u := range files {
		if err := c.restore(ctx, u); err != nil && !remote.Is(err, remote.Missing) {
			return "", err
		}
	}
	return restoreID, nil
}

func (c *conn) restore(ctx context.Context, u *url.URL) error {
	if c.settings.restore == "" {
		return &remote.Error{Kind: remote.Unusable, Err: model.ErrNeedsRestore}
	}
	state, err := c.archiveStateOf(ctx, u)
	if err != nil || !state.archived || state.restoring {
		return err
	}
	var request minio.RestoreRequest
	request.SetGlacierJobParameters(minio.GlacierJobParameters{Tier: minio.TierType(c.settings.restore)})
	if state.class != intelligentTiering { // That moves the object back for good, and refuses a number of days.
		request.SetDays(restoreDays)
	}
	err = c.call(ctx, true, func() error {
		err := c.client.RestoreObject(ctx, c.bucket.name, key(u), "", request)
		if c.transportErr == nil && c.response != nil && c.response.StatusCode == http.StatusAccepted {
			return nil // The library takes only some kinds of success for success.
		}
		return err
	})
	cause, refused := errors.AsType[*storeError](err)
	switch {
	case !refused:
	case cause.code == "RestoreAlreadyInProgress", cause.code == "ObjectAlreadyInActiveTierError":
		return nil
	case cause.code == "GlacierExpeditedRetrievalNotAvailable":
		cause.advice = "set `restore` to standard or bulk"
		return &remote.Error{Kind: remote.Unusable, Err: cause}
	case cause.code == minio.AccessDenied:
		cause.advice = "the keys need the permission s3:RestoreObject"
		return &remote.Error{Kind: remote.Unusable, Err: cause}
	}
	return err
}

// Poll implements remote.Recaller.
func (c *conn) Poll(ctx context.Context, _ string, files []*url.URL) ([]remote.FileState, error) {
	return remote.EachState(files, func(u *url.URL) (remote.Locality, error) {
		state, err := c.archiveStateOf(ctx, u)
		switch {
		case !state.archived:
			return remote.Online, err
		case state.restoring:
			return remote.OnTape, nil
		}
		return remote.Forgotten, nil
	})
}

// Release implements remote.Recaller. S3 can neither cancel a restore nor drop a restored copy early.
func (c *conn) Release(context.Context, string, []*url.URL, bool) error { return nil }
