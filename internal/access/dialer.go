package access

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// A Warden holds the rules in force, and makes each account's connections
// under them. Its zero value holds the zero Rules. It is safe for concurrent use.
type Warden struct {
	rules   atomic.Pointer[Rules]
	dialers sync.Map // account → ruledDialer
}

type ruledDialer struct {
	remote.Dialer
	rules *Rules
}

// Enforce applies rules to the requests and connections that are to come.
func (w *Warden) Enforce(r Rules) { w.rules.Store(&r) }

// Rules returns those in force, which the caller must not change.
func (w *Warden) Rules() *Rules {
	w.rules.CompareAndSwap(nil, &Rules{})
	return w.rules.Load()
}

// Dialer follows the rules as they change.
func (w *Warden) Dialer(account string) remote.Dialer { return accountDialer{w, account} }

type accountDialer struct {
	warden  *Warden
	account string
}

// current returns the account's dialer under the rules as they are now.
func (a accountDialer) current() ruledDialer {
	rules := a.warden.Rules()
	cached, _ := a.warden.dialers.Load(a.account)
	dialer, _ := cached.(ruledDialer)
	if dialer.rules != rules {
		dialer = ruledDialer{protocols.New(rules.options(a.account)), rules}
		a.warden.dialers.Store(a.account, dialer)
	}
	return dialer
}

func (a accountDialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	dialer := a.current()
	conn, err := dialer.Dial(ctx, u)
	if err == nil && u.Scheme == "file" && a.account != "" {
		conn = fenced{conn, dialer.rules.For(a.account)}
	}
	return conn, err
}

func (r *Rules) options(account string) (o remote.Options) {
	for _, c := range r.Credentials {
		if c.serves(account) {
			o.Credentials = append(o.Credentials, c.Credential)
		}
	}
	if account != "" {
		g := &guard{Allowance: r.For(account)}
		o.Guard, o.NoLocal, o.NoAmbient = g.check, len(g.Paths) == 0, true
	}
	return o
}

// checkPath follows links, as far as the path exists.
func (a Allowance) checkPath(path string) error {
	if slices.ContainsFunc(a.Paths, func(root Path) bool {
		rest, err := filepath.Rel(resolve(string(root)), resolve(path))
		return err == nil && filepath.IsLocal(rest)
	}) {
		return nil
	}
	return Denyf("%q is a local path that this account may not read; an admin can allow its folder under `paths`", path)
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// fenced keeps a connection to the local disk inside an account's folders.
type fenced struct {
	remote.Conn
	allowance Allowance
}

func (f fenced) check(u *url.URL) error {
	if err := f.allowance.checkPath(u.Path); err != nil {
		return &remote.Error{Kind: remote.Unusable, Err: err}
	}
	return nil
}

func (f fenced) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	if err := f.check(u); err != nil {
		return remote.Entry{}, err
	}
	return f.Conn.Stat(ctx, u)
}

func (f fenced) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	if err := f.check(dir); err != nil {
		return err
	}
	return f.Conn.List(ctx, dir, each)
}

func (f fenced) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	if err := f.check(r.URL); err != nil {
		return nil, err
	}
	return f.Conn.Open(ctx, r)
}
