package lease

import (
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/executor"
)

// An ending is how a lease ended.
type ending struct {
	reported executor.Result // zero if its worker did not end it
	cause    string
}

// endings remembers at least the last keptEndings leases.
type endings struct{ recent, older map[string]ending }

const keptEndings = 8192

func (e *endings) add(token string, how ending) {
	if e.recent == nil || len(e.recent) == keptEndings {
		e.recent, e.older = map[string]ending{}, e.recent
	}
	e.recent[token] = how
}

func (e *endings) get(token string) (how ending, known bool) {
	if how, known = e.recent[token]; !known {
		how, known = e.older[token]
	}
	return how, known
}

// longestTerm is the longest term that any worker has asked for. After a
// restart every lease gets it, which saves committing each lease's own.
type longestTerm struct {
	path  string
	term  time.Duration
	saved bool
}

func loadLongestTerm(dir string) longestTerm {
	t := longestTerm{path: filepath.Join(dir, "lease-term"), term: time.Minute}
	text, _ := os.ReadFile(t.path) // missing until a worker has come
	if term, err := time.ParseDuration(string(text)); err == nil {
		t.term, t.saved = term, true
	}
	return t
}

func (t *longestTerm) raise(term time.Duration) error {
	if t.saved && term <= t.term {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(t.path, []byte(term.String()), 0o600); err != nil {
		return err
	}
	t.term, t.saved = term, true
	return nil
}
