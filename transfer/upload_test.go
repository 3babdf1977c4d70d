package transfer_test

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A folder takes uploads in memory. As some servers do, it fails to decode the name that a file is renamed to.
type folder struct {
	script
	files sync.Map // by path
}

func (f *folder) Dial(context.Context, *url.URL) (remote.Conn, error) { return f, nil }

func (f *folder) Stat(_ context.Context, u *url.URL) (remote.Entry, error) {
	content, ok := f.files.Load(u.Path)
	if !ok {
		return remote.Entry{}, remote.Errorf(remote.Missing, "404")
	}
	return remote.Entry{Size: model.Bytes(len(content.([]byte)))}, nil
}

func (f *folder) Open(_ context.Context, r remote.Request) (*remote.Body, error) {
	content, _ := f.files.Load(r.URL.Path)
	return answer(content.([]byte), "1", r)
}

func (f *folder) Put(_ context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	data, err := io.ReadAll(content)
	f.files.Store(u.Path, data)
	return err
}

func (f *folder) Rename(_ context.Context, from, to *url.URL, _ remote.WriteOptions) error {
	content, _ := f.files.LoadAndDelete(from.Path)
	f.files.Store(to.EscapedPath(), content)
	return nil
}

func (f *folder) Remove(_ context.Context, u *url.URL) error {
	f.files.Delete(u.Path)
	return nil
}

func (s *site) upload(to model.URL, content []byte) error {
	return s.client.Upload(s.t.Context(), transfer.Upload{
		To:        to,
		Content:   io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))),
		Temporary: "draft",
		Permit:    func(bool, model.Bytes) error { return nil },
	})
}

func TestAnUploadIsCheckedUnderItsFinalName(t *testing.T) {
	server := &folder{}
	server.files.Store("/old one", noise(100, 2))
	s := newSite(t, server, transfer.Config{})
	for range 2 { // The second time it replaces itself.
		if err := s.upload("dav://a/plain", noise(100, 1)); err != nil {
			t.Errorf("a plain name gave %v", err)
		}
	}
	for _, to := range []model.URL{"dav://a/new%20one", "dav://a/old%20one"} {
		if err := s.upload(to, noise(100, 1)); !remote.Is(err, remote.Unusable) {
			t.Errorf("%s was stored under another name, and gave %v", to, err)
		}
	}
}

func TestTheCapOnTheRateCoversFetchesListsAndUploadsTogether(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		server, content := &folder{}, noise(1e6, 1)
		server.files.Store("/f0", content)
		s, began := newSite(t, server, transfer.Config{Stall: time.Second}), time.Now()
		s.SetMaxRate(100e3)
		var all sync.WaitGroup
		all.Go(func() { s.mustGet(filesOn(1, 1e6, "dav://a"), content) })
		all.Go(func() {
			if err := s.upload("dav://a/up", content); err != nil {
				t.Error(err)
			}
		})
		list, err := s.client.Read(t.Context(), "dav://a/f0")
		if err != nil {
			t.Fatal(err)
		}
		defer list.Close()
		if got, err := io.ReadAll(list); err != nil || !bytes.Equal(got, content) {
			t.Errorf("read %d bytes (%v)", len(got), err)
		}
		all.Wait()
		if took := time.Since(began); took < 29*time.Second || took > 31*time.Second {
			t.Errorf("3 MB at 100 kB/s took %v", took)
		}
	})
}
