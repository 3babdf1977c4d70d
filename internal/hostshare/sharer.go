package hostshare

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// The caps are divided anew every stepInterval if anything has been reported, and every idleInterval in any case.
	stepInterval = 10 * time.Millisecond
	idleInterval = 250 * time.Millisecond
	// stepCostPerMember spaces the steps out when there are thousands of members.
	stepCostPerMember = 50 * time.Microsecond
)

// A Pool is the site's own transfers, whose caps are the ones that are divided.
type Pool interface {
	Caps() (streams int, rate model.Rate)
	Use() []model.HostUse
	SetShare(share model.Share, exclusive bool)
}

// A Sharer divides a site's caps among its nodes and itself. It is safe for concurrent use.
// It runs only while it has members, so it needs no closing.
type Sharer struct {
	pool Pool

	mu        sync.Mutex
	divider   *divider
	site      *member // nil while there are no nodes
	siteUse   []model.HostUse
	timer     *time.Timer
	reported  bool
	steppedAt time.Time
}

// New returns a sharer with no members.
func New(pool Pool) *Sharer { return &Sharer{pool: pool, divider: newDivider()} }

// A Member is one node's place in a Sharer.
type Member struct {
	sharer *Sharer
	member *member
}

// Join adds a node, which must Leave. Notify is given each new share, and must neither block nor call the sharer.
func (s *Sharer) Join(notify func(model.Share)) *Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.site == nil {
		s.site = &member{isSite: true, notify: func(share model.Share) { s.pool.SetShare(share, false) }}
		s.divider.add(s.site)
		s.timer = time.AfterFunc(0, s.step)
	}
	m := &member{notify: notify}
	s.divider.add(m)
	s.reported = true
	return &Member{sharer: s, member: m}
}

// Report says what the node asks of every server, while it keeps to the share with the given version.
// It must not be called after Leave.
func (m *Member) Report(applied int64, uses []model.HostUse) {
	s := m.sharer
	s.mu.Lock()
	defer s.mu.Unlock()
	s.divider.report(m.member, applied, uses, time.Now())
	s.reported = true
}

// Resend has the node given its share again, since the last may have been lost.
func (m *Member) Resend() {
	s := m.sharer
	s.mu.Lock()
	defer s.mu.Unlock()
	m.member.changed = true
	s.reported = true
}

// Leave gives the node's share to the others.
func (m *Member) Leave() {
	s := m.sharer
	s.mu.Lock()
	defer s.mu.Unlock()
	s.divider.remove(m.member)
	s.reported = true
	if len(s.divider.members) == 1 {
		s.timer.Stop()
		s.divider.remove(s.site)
		s.site = nil
		s.pool.SetShare(model.Share{}, false)
	}
}

func (s *Sharer) step() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.site == nil {
		return
	}
	now := time.Now()
	use := s.pool.Use()
	if s.reported || !slices.Equal(use, s.siteUse) || now.Sub(s.steppedAt) >= idleInterval {
		s.reported = false
		s.siteUse = use
		s.steppedAt = now
		s.divider.report(s.site, s.site.version, use, now)
		maxStreams, maxRate := s.pool.Caps()
		s.divider.step(maxStreams, maxRate, now)
	}
	s.timer.Reset(max(stepInterval, time.Duration(len(s.divider.members))*stepCostPerMember))
}
