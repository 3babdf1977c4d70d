package node

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// logins holds, in memory alone, the credentials that the site has delegated. For
// any other server the node has its user's own. It is safe for concurrent use.
type logins struct {
	mu       sync.Mutex
	given    map[model.URL]remote.Delegation // by server
	byOrigin map[string]*login
	// replaced are kept open for one more renewal, since connections may still be reading their files.
	replaced map[string]*login
	current  remote.Dialer
}

// A login is a credential whose files are in memory.
type login struct {
	credential remote.Credential
	files      []*os.File
}

func newLogins(site siteLink, setup protocol.Setup) *logins {
	l := &logins{given: map[model.URL]remote.Delegation{}, byOrigin: map[string]*login{}, replaced: map[string]*login{}}
	l.current = protocols.New(remote.Options{})
	if setup.Job.FetchOn != model.FetchOnWorkers {
		l.current = siteDialer{site}
	}
	return l
}

func (l *logins) dialer(string) remote.Dialer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// takeLogins makes the engine use some delegations from its next request on.
func (n *node) takeLogins(delegations []remote.Delegation) error {
	if n.engine == nil {
		return nil
	}
	for _, d := range delegations {
		renewed, err := n.logins.take(d)
		if err != nil {
			return fmt.Errorf("hold %v in memory: %w", d, err)
		}
		n.engine.Jobs().KeepDelegation(engineJob, d)
		if renewed {
			n.engine.Transfers().Reconnect()
		}
	}
	return nil
}

// take says whether the delegation has replaced a different one.
func (l *logins) take(d remote.Delegation) (renewed bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	server := d.Server.WithoutPassword()
	old, known := l.given[server]
	if reflect.DeepEqual(old, d) {
		return false, nil
	}
	fresh, err := newLogin(d)
	if err != nil {
		return false, err
	}
	origin := d.Server.Origin()
	l.given[server] = d
	l.replaced[origin].close()
	l.replaced[origin] = l.byOrigin[origin]
	l.byOrigin[origin] = fresh

	var options remote.Options
	for _, origin := range slices.Sorted(maps.Keys(l.byOrigin)) {
		options.Credentials = append(options.Credentials, l.byOrigin[origin].credential)
	}
	l.current = protocols.New(options)
	return known, nil
}

func newLogin(d remote.Delegation) (*login, error) {
	l := &login{credential: d.Credential}
	c := &l.credential
	for path, content := range map[*string][]byte{
		&c.TokenFile: d.Token, &c.CertFile: d.Cert, &c.KeyFile: d.Key, &c.CA: d.CA, &c.KnownHosts: d.KnownHosts,
	} {
		if len(content) == 0 {
			continue
		}
		file, name, err := memoryFile(content)
		if err != nil {
			l.close()
			return nil, err
		}
		if file != nil {
			l.files = append(l.files, file)
		}
		*path = name
	}
	return l, nil
}

// close may be called on nil.
func (l *login) close() {
	if l != nil {
		for _, file := range l.files {
			_ = file.Close()
		}
	}
}

func (l *logins) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for origin := range l.byOrigin {
		l.byOrigin[origin].close()
		l.replaced[origin].close()
	}
}
