package launch

import (
	"errors"
	"io"
	"os"
	"sync"
)

// stagedFiles has the files of the tasks that are being read, which are the only ones that a node may ask for.
type stagedFiles struct {
	mu     sync.Mutex
	byPath map[string]stagedFile
}

type stagedFile struct {
	File
	tasks int
}

func (s *stagedFiles) add(files []File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPath == nil {
		s.byPath = map[string]stagedFile{}
	}
	for _, f := range files {
		s.byPath[f.Path] = stagedFile{f, s.byPath[f.Path].tasks + 1}
	}
}

func (s *stagedFiles) remove(files []File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		if tasks := s.byPath[f.Path].tasks - 1; tasks > 0 {
			s.byPath[f.Path] = stagedFile{f, tasks}
		} else {
			delete(s.byPath, f.Path)
		}
	}
}

func (s *stagedFiles) open(path string) (io.ReadCloser, error) {
	s.mu.Lock()
	f, staged := s.byPath[path]
	s.mu.Unlock()
	switch {
	case !staged:
		return nil, errors.New("that file is not part of the dataset")
	case f.Open != nil:
		return f.Open()
	}
	return os.Open(path)
}
