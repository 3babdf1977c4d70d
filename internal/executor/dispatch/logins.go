package dispatch

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// loginLifetime is how soon a token or a key that has been renewed here reaches the nodes.
	loginLifetime = 5 * time.Second
	// delegateTimeout bounds the search for one login, which may ask a service for keys.
	delegateTimeout = 15 * time.Second
	// maxLoginsKept bounds what is remembered for a list that names a great many servers.
	maxLoginsKept = 1024
)

// A loginKey names a server and the user on it, as one dataset reaches it. The job's own has no dataset.
type loginKey struct {
	dataset model.DatasetID
	server  model.URL
}

func keyOf(dataset model.DatasetID, location model.URL) loginKey {
	scheme, rest, _ := strings.Cut(string(location), "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return loginKey{dataset, model.URL(scheme + "://" + rest)}
}

// A loginCache spares each node's connection from reading the same files. It is safe for concurrent use.
type loginCache struct {
	mu    sync.Mutex
	byKey map[loginKey]*cachedLogin
}

type cachedLogin struct {
	mu sync.Mutex
	// login is nil if there is none. It is replaced only when it changes.
	login  *remote.Delegation
	readAt time.Time
}

func (c *loginCache) entry(key loginKey) *cachedLogin {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey[key] == nil {
		if c.byKey == nil || len(c.byKey) >= maxLoginsKept {
			c.byKey = map[loginKey]*cachedLogin{}
		}
		c.byKey[key] = &cachedLogin{}
	}
	return c.byKey[key]
}

// login returns nil if the login cannot be had. The node is then refused, and the task fails as it would here.
func (d *Dispatcher) login(key loginKey) *remote.Delegation {
	cached := d.logins.entry(key)
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if time.Since(cached.readAt) < loginLifetime {
		return cached.login
	}
	ctx, cancel := context.WithTimeout(d.ctx, delegateTimeout)
	defer cancel()
	login, err := d.options.Delegate(ctx, key.dataset, key.server)
	if err == nil && !reflect.DeepEqual(&login, cached.login) {
		cached.login = &login
	}
	cached.readAt = time.Now()
	return cached.login
}

// sentLogins are those that have gone out on one connection.
type sentLogins map[loginKey]*remote.Delegation

// loginsFor returns the logins that a node lacks: for the servers of some tasks, for those of the
// job itself if the connection is new, and with renew, for any whose secrets have changed.
func (d *Dispatcher) loginsFor(sent sentLogins, tasks []protocol.Task, isNew, renew bool) (logins []remote.Delegation) {
	refresh := func(key loginKey) {
		login := d.login(key)
		if login != nil && login != sent[key] {
			logins = append(logins, *login)
		}
		sent[key] = login
	}
	addFiles := func(files []model.File) {
		for _, f := range files {
			for _, location := range f.URLs {
				key := keyOf(f.Dataset, location)
				if _, known := sent[key]; !known {
					refresh(key)
				}
			}
		}
	}
	if len(sent) > maxLoginsKept {
		clear(sent)
	}
	if renew {
		for key := range sent {
			refresh(key)
		}
	}
	if isNew {
		shared, _ := d.site.Shared()
		for _, files := range shared {
			addFiles(files)
		}
		if d.job.UploadTo != "" {
			refresh(keyOf(0, model.URL(d.job.UploadTo)))
		}
	}
	for _, t := range tasks {
		addFiles(t.Task.Files)
	}
	return logins
}

// taskForNode leaves out the secrets that a node has no use for.
func (d *Dispatcher) taskForNode(task model.Task) model.Task {
	task.Files = d.filesForNode(task.Files)
	if columns := task.Columns; len(columns) > 0 {
		task.Columns = make(map[string]string, len(columns))
		for name, cell := range columns {
			task.Columns[name] = command.Cell(cell)
		}
	}
	return task
}

func (d *Dispatcher) filesForNode(files []model.File) []model.File {
	if d.nodesFetch() {
		return files
	}
	files = slices.Clone(files)
	for i, f := range files {
		files[i] = model.File{
			ID: f.ID, Revision: f.Revision, URLs: []model.URL{model.URL(f.URLs[0].String())},
			Path: f.Path, Size: f.Size, Declared: f.Declared, Digest: f.Digest, Role: f.Role,
		}
	}
	return files
}
