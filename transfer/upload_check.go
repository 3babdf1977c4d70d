package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

var errLost = remote.Errorf(remote.Faulty, "the server took the file, and does not have it")

// check compares the size always, and the bytes where the size is not told or the data travels unprotected.
func (s *sending) check(ctx context.Context, u *url.URL) error {
	size := model.Bytes(s.Content.Size())
	arrived, err := s.conn.Stat(ctx, u)
	if remote.Is(err, remote.Missing) {
		return errLost
	}
	if err != nil {
		return err
	}
	same := arrived.Size == size
	if summer, ok := s.conn.(remote.Checksummer); same && ok && summer.Algorithm() != "" {
		var want model.Digest
		if want, err = s.digest(summer.Algorithm()); err == nil {
			var got model.Digest
			got, err = s.host.checksum(ctx, summer, u, size, s.watchdog)
			same = got == want
		}
	} else if arrived.Size == model.UnknownSize {
		same, err = s.readsBack(ctx, u)
	}
	if err == nil && !same {
		return remote.Errorf(remote.Faulty, "what the server has is not the %d bytes that were sent", size)
	}
	return err
}

func (s *sending) digest(algorithm model.Algorithm) (model.Digest, error) {
	hash := algorithm.New()
	err := s.watchdog.excuse(func() error { return hashSpan(hash, s.Content, model.Span{End: model.Bytes(s.Content.Size())}) })
	if err != nil {
		return "", remote.Errorf(remote.Unusable, "read the local file: %w", err)
	}
	return model.NewDigest(algorithm, hash.Sum(nil)), nil
}

// readsBack says whether the server's file has the content's bytes.
func (s *sending) readsBack(ctx context.Context, u *url.URL) (bool, error) {
	want, err := s.digest(model.SHA256)
	if err != nil {
		return false, err
	}
	body, err := s.conn.Open(ctx, remote.Request{URL: u})
	if err != nil {
		return false, err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, s.watchdog), io.LimitReader(body, s.Content.Size()+1))
	if err = cmp.Or(err, body.Close()); err != nil {
		return false, fmt.Errorf("read it back: %w", err)
	}
	return model.NewDigest(model.SHA256, hash.Sum(nil)) == want, nil
}
