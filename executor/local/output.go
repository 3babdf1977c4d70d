package local

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/executor"
)

// maxLine is the longest line that is held back until it is whole.
const maxLine = 16 << 20

var errOutputLost = errors.New("cannot pass on the tasks' output")

// A Sink is a writer that tasks share. A nil Sink discards.
type Sink struct {
	mu *sync.Mutex
	to io.Writer
}

// NewSinks wraps two writers, which may be the same one, or nil.
func NewSinks(stdout, stderr io.Writer) (out, err *Sink) {
	mu := new(sync.Mutex)
	if stdout != nil {
		out = &Sink{mu, stdout}
	}
	if stderr != nil {
		err = &Sink{mu, stderr}
	}
	return out, err
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Drain passes on all of from in whole lines, and copies it to log.
func (s *Sink) Drain(from io.Reader, log *Tail) error {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	var unfinished []byte
	for {
		n, readErr := from.Read(buffer[:])
		log.add(buffer[:n])
		if s != nil {
			whole := bytes.LastIndexByte(buffer[:n], '\n') + 1
			due := whole > 0
			if readErr != nil || len(unfinished) > maxLine {
				whole, due = n, true
			}
			if due {
				if err := s.write(unfinished, buffer[:whole]); err != nil {
					return err
				}
				unfinished = unfinished[:0]
			}
			unfinished = append(unfinished, buffer[whole:n]...)
		}
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, os.ErrDeadlineExceeded) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

func (s *Sink) write(start, rest []byte) error {
	if len(start) > 0 {
		rest = append(start, rest...)
	}
	if len(rest) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.to.Write(rest); err != nil {
		return fmt.Errorf("%w: %w", errOutputLost, err)
	}
	return nil
}

// A Tail keeps the end of an attempt's output.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) add(data []byte) {
	if len(data) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.kept) > 2*executor.MaxLog {
		t.kept = append(t.kept[:0], end(t.kept)...)
	}
	t.kept = append(t.kept, end(data)...)
}

// Bytes returns at most executor.MaxLog bytes. It is called once the output has ended.
func (t *Tail) Bytes() []byte { return end(t.kept) }

func end(data []byte) []byte { return data[max(0, len(data)-executor.MaxLog):] }

// WriteWhole makes the file at path, and the folders above it, appear only if write succeeds.
func WriteWhole(path string, write func(*os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--stdout would replace %s, which is not a plain file: choose another name", path)
	}
	// The same name each time, so that a rerun clears what a kill has left.
	dir, name := filepath.Split(path)
	partial := filepath.Join(dir, fmt.Sprintf(".sluice-%016x.part", crc64.Checksum([]byte(name), crc64.MakeTable(crc64.ECMA))))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fmt.Errorf("make the folder for --stdout: %w", err)
	}
	_ = os.Remove(partial)
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("create the file for --stdout: %w", err)
	}
	err = write(file)
	written, _ := file.Stat()
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	// A worker that was given up for lost may come to life while another has its task.
	if current, _ := os.Stat(partial); !os.SameFile(written, current) {
		return errors.Join(err, fmt.Errorf("%s was removed or replaced while the task wrote to it", partial))
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}
