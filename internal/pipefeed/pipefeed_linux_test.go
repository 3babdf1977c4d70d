package pipefeed

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

// feed starts to feed one pipe, whose content open gives. It returns the pipe's path, and the failures.
func feed(t *testing.T, open func() io.Reader) (feeder *Feeder, path string, failures <-chan error) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "pipe")
	newPipe := func() (*os.File, error) {
		next := path + ".next"
		if err := syscall.Mkfifo(next, 0o600); err != nil {
			return nil, err
		}
		// The writing end can be opened at once only while there is a reader.
		reader, err := os.OpenFile(next, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		writer, err := os.OpenFile(next, os.O_WRONLY, 0)
		return writer, errors.Join(err, reader.Close(), os.Rename(next, path))
	}
	failed := make(chan error, 2)
	input := Input{Name: "input", NewPipe: newPipe, Open: func() io.ReadCloser { return io.NopCloser(open()) }}
	feeder, err := Start([]Input{input}, func(err error) { failed <- err })
	if err != nil {
		t.Fatal(err)
	}
	return feeder, path, failed
}

func TestAnInputThatIsOpenedAgainIsReadFromItsStart(t *testing.T) {
	const content = "some content"
	feeder, path, failures := feed(t, func() io.Reader { return strings.NewReader(content) })
	for range 3 {
		if got, err := os.ReadFile(path); string(got) != content || err != nil {
			t.Errorf("read %q, %v", got, err)
		}
	}
	want := Delivery{Bytes: 12, Whole: true}
	if got := feeder.Stop()[0]; got != want || len(failures) > 0 {
		t.Errorf("delivered %+v with %d failures, want %+v and none", got, len(failures), want)
	}
}

func TestAFailureDoesNotLookLikeTheEnd(t *testing.T) {
	damaged := errors.New("damaged")
	feeder, path, failures := feed(t, func() io.Reader { return io.MultiReader(strings.NewReader("part"), iotest.ErrReader(damaged)) })
	pipe, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe)
	if err := <-failures; !errors.Is(err, damaged) {
		t.Errorf("failed with %v", err)
	}
	buffer := make([]byte, 100)
	if n, err := syscall.Read(pipe, buffer); n != len("part") {
		t.Errorf("read %d bytes, %v", n, err)
	}
	if n, err := syscall.Read(pipe, buffer); !errors.Is(err, syscall.EAGAIN) {
		t.Errorf("after the failure a read gave %d, %v; want it to have to wait", n, err)
	}
	if delivery := feeder.Stop()[0]; delivery.Whole {
		t.Errorf("delivered %+v", delivery)
	}
}
