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

const keptEndings = 8192

// recentEndings remembers at least the last keptEndings leases, by token, and at most twice as many.
type recentEndings struct{ newer, older map[string]ending }

func (e *recentEndings) add(token string, how ending) {
	if e.newer == nil || len(e.newer) == keptEndings {
		e.older = e.newer
		e.newer = map[string]ending{}
	}
	e.newer[token] = how
}

func (e *recentEndings) get(token string) (ending, bool) {
	if how, known := e.newer[token]; known {
		return how, true
	}
	how, known := e.older[token]
	return how, known
}

// longestTTL is the longest TTL that any of the job's workers has asked for. After
// a restart every lease gets it, which saves committing each lease's own.
type longestTTL struct {
	path  string
	ttl   time.Duration
	saved bool
}

func loadLongestTTL(dir string) longestTTL {
	t := longestTTL{path: filepath.Join(dir, "lease-term"), ttl: time.Minute}
	text, _ := os.ReadFile(t.path) // The file is missing until a worker has come.
	if ttl, err := time.ParseDuration(string(text)); err == nil {
		t.ttl = ttl
		t.saved = true
	}
	return t
}

func (t *longestTTL) raise(ttl time.Duration) error {
	if t.saved && ttl <= t.ttl {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(t.path, []byte(ttl.String()), 0o600); err != nil {
		return err
	}
	t.ttl = ttl
	t.saved = true
	return nil
}
