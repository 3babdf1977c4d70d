package transfer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

var (
	errLost     = remote.Errorf(remote.Faulty, "the server took the file, and does not have it")
	errMisnamed = remote.Errorf(remote.Unusable, "the server took the file, and did not store it under that name: "+
		"some servers change spaces, punctuation and accents, so try a plainer name")
)

// checkDraft compares the size always, and the bytes where the size is not told or the data travels unprotected.
func (u *uploader) checkDraft(lease *hostpool.Lease) error {
	arrived, err := lease.Conn.Stat(lease.Context(), u.draft)
	if remote.Is(err, remote.Missing) {
		return errLost
	}
	if err != nil {
		return err
	}
	same := arrived.Size == u.size()
	summer, sums := lease.Conn.(remote.Checksummer)
	switch {
	case arrived.Size == model.UnknownSize:
		same, err = u.readsBack(lease, u.draft)
	case same && sums && summer.Algorithm() != "":
		same, err = u.hasServersDigest(lease, summer.Algorithm())
	}
	if err == nil && !same {
		return remote.Errorf(remote.Faulty, "what the server has is not the %d bytes that were sent", u.size())
	}
	return err
}

// checkName makes sure that a renamed file is where it should be. Some servers
// report success, and store it under another spelling of its name.
func (u *uploader) checkName(lease *hostpool.Lease) error {
	arrived, err := lease.Conn.Stat(lease.Context(), u.to)
	if remote.Is(err, remote.Missing) {
		return errMisnamed
	}
	if err != nil {
		return err
	}
	same := arrived.Size == u.size() || arrived.Size == model.UnknownSize
	// Only its bytes can tell the new file from one that was there before, and looks the same.
	unchanged := arrived.Size == u.former.Size && arrived.Tag == u.former.Tag && arrived.ModTime.Equal(u.former.ModTime)
	if same && u.taken && unchanged {
		same, err = u.readsBack(lease, u.to)
	}
	if err == nil && !same {
		return errMisnamed
	}
	return err
}

func (u *uploader) hasServersDigest(lease *hostpool.Lease, algorithm model.Algorithm) (bool, error) {
	want, err := u.digest(lease, algorithm)
	if err != nil {
		return false, err
	}
	got, err := u.pool.checksum(lease, u.draft, u.size())
	return got == want, err
}

func (u *uploader) digest(lease *hostpool.Lease, algorithm model.Algorithm) (model.Digest, error) {
	hash := algorithm.New()
	err := lease.Pause(func() error { return hashSpan(hash, u.file.Content, model.Span{End: u.size()}) })
	if err != nil {
		return "", remote.Errorf(remote.Unusable, "read the local file: %w", err)
	}
	return model.NewDigest(algorithm, hash.Sum(nil)), nil
}

// readsBack says whether the server's file has the content's bytes.
func (u *uploader) readsBack(lease *hostpool.Lease, file *url.URL) (bool, error) {
	want, err := u.digest(lease, model.SHA256)
	if err != nil {
		return false, err
	}
	body, err := lease.Conn.Open(lease.Context(), remote.Request{URL: file})
	if err != nil {
		return false, err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, receivedCounter{lease}), io.LimitReader(body, u.file.Content.Size()+1))
	if err = cmp.Or(err, body.Close()); err != nil {
		return false, fmt.Errorf("read it back: %w", err)
	}
	return model.NewDigest(model.SHA256, hash.Sum(nil)) == want, nil
}

// A receivedCounter counts what is written to it as a lease's progress.
type receivedCounter struct{ lease *hostpool.Lease }

func (c receivedCounter) Write(p []byte) (int, error) { return len(p), c.lease.Received(len(p)) }
