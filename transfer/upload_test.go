package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/internal/local"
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

func (s *site) upload(to model.URL, content []byte) error { return s.uploadUnless(nil, to, content) }

// uploadUnless answers with refusal, which may be nil, when it is asked for permission to write.
func (s *site) uploadUnless(refusal error, to model.URL, content []byte) error {
	return s.client.Upload(s.t.Context(), transfer.Upload{
		To:        to,
		Content:   io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))),
		Temporary: "draft",
		Permit:    func(bool, model.Bytes) error { return refusal },
	})
}

// A local file gets its name by a link, and loses its temporary name in a second step. A kill may fall between the two.
func TestAnUploadThatWasKilledWithBothItsNamesIsFinishedCleanly(t *testing.T) {
	const first = "the first attempt"
	for name, retry := range map[string]struct {
		content string
		refusal error
	}{
		"the file is replaced":  {content: "the second"},
		"the file counts as is": {content: first, refusal: remote.Errorf(remote.Exists, "it is taken")},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			draft, final := filepath.Join(dir, "draft"), filepath.Join(dir, "result")
			if err := errors.Join(os.WriteFile(draft, []byte(first), 0o644), os.Link(draft, final)); err != nil {
				t.Fatal(err)
			}
			reader, err := os.Open(final)
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()

			s := newSite(t, local.New(nil), transfer.Config{})
			if err := s.uploadUnless(retry.refusal, model.URL("file://"+final), []byte(retry.content)); err != nil {
				t.Fatal(err)
			}
			if got, err := os.ReadFile(final); string(got) != retry.content {
				t.Errorf("the file holds %q (%v), want %q", got, err, retry.content)
			}
			if entries, _ := os.ReadDir(dir); len(entries) != 1 {
				t.Errorf("the destination has %v", entries)
			}
			if got, err := io.ReadAll(reader); string(got) != first {
				t.Errorf("a reader of the first file saw it change to %q (%v)", got, err)
			}
		})
	}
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
