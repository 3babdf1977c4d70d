package catalog

import (
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/model"
)

// openFormat5 opens a journal in which Sluice 0.1.0 ran several jobs to the end, and takes one of them.
// Each test gives the list that its job was run on.
func openFormat5(t *testing.T, job string) *site {
	t.Helper()
	packed, err := os.Open("testdata/format5.db.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unpacked)
	path := filepath.Join(t.TempDir(), model.JournalFile)
	if err != nil || os.WriteFile(path, content, 0o600) != nil {
		t.Fatalf("the journal could not be unpacked: %v", err)
	}

	s := openSite(t, path)
	saved, err := s.store.Job(t.Context(), job)
	s.must(err)
	datasets, err := s.store.Datasets(t.Context())
	s.must(err)
	s.job = saved.Job
	s.dataset = datasets[slices.IndexFunc(datasets, func(d model.Dataset) bool { return d.Name == job })]
	return s
}

func (s *site) wantPendingURLs(want ...string) {
	s.t.Helper()
	if got := each(s.wantFailed().pending(), urlOf); !slices.Equal(got, onHost(want...)) {
		s.t.Errorf("pending = %q, want %q", got, want)
	}
}

func TestFormat5KeepsItsDoneMarksButNotForTheFilesThatItMerged(t *testing.T) {
	t.Parallel()
	s := openFormat5(t, "once").list(onHost(
		"plain.nc", "get?id=1", "get?id=2", "files/1/download", "files/2/download",
		"signed.nc?X-Amz-Date=2&X-Amz-Signature=2", "token.nc?token=new", // these two have been signed again
		"download?key=b.nc", "download?key=a.nc", // and these four were in the other order
		"cmip?exp=ssp245&api_key=Z", "cmip?exp=historical&api_key=Z",
	)...)
	s.plan().wantPendingURLs("download?key=b.nc", "cmip?exp=ssp245&api_key=Z")
	if done := s.tasks(model.TaskDone); !slices.ContainsFunc(done, func(t model.TaskRecord) bool { return paths(t.Task) == "files/2/download" }) {
		t.Error("a file that had a path of its own has lost it")
	}
	s.end("", s.pending()...)
	s.plan().wantPendingURLs()
}

// The job was run on key=a.nc. Then that was changed to key=b.nc, which the next run took for done.
func TestFormat5IsNotTrustedAboutAFileThatItMayHaveSwapped(t *testing.T) {
	t.Parallel()
	s := openFormat5(t, "edited").list(onHost("download?key=b.nc", "token.nc?token=old")...)
	s.plan().wantPendingURLs("download?key=b.nc")
	s.end("", s.pending()...)
	s.plan().wantPendingURLs()
}

// The job wrote out/{name} for both rows, each time from the first row's file.
func TestAnOutputThatFormat5MadeFromTheWrongFileIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := openFormat5(t, "table").list("url,name", "http://h/download?key=a.nc,a", "http://h/download?key=b.nc,b")
	s.plan().wantPendingURLs("download?key=b.nc")
}

func TestFormat5KeepsItsBatchesAndTheTasksThatUseADigestColumn(t *testing.T) {
	t.Parallel()
	rows := []string{"url,size,md5sum"}
	for _, url := range onHost("f1.x", "f2.x", "f3.x", "f4.x") {
		rows = append(rows, fmt.Sprintf("%s,14,%x", url, md5.Sum([]byte(url+"\n"))))
	}
	openFormat5(t, "columns").list(rows...).plan().wantPending()

	s := openFormat5(t, "batch")
	s.list(rows...).plan().wantPending()
	rows[4] = "http://h/f4.x,15,"
	if redone := s.list(rows...).plan().wantPending("f3.x+f4.x").pending(); redone[0].Number != 2 {
		t.Errorf("the batch is redone as task %d, want 2", redone[0].Number)
	}
}
