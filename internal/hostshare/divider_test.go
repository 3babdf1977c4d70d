package hostshare

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

const origin = "ftp://archive"

// A machine is a member whose messages take a while, and whose connections close only when their requests end.
type machine struct {
	member   *member
	share    model.Share
	inbox    []model.Share
	outbox   []usage
	use      model.HostUse
	openTime time.Duration // how long it has had any connection
}

type usage struct {
	applied int64
	use     model.HostUse
}

// A cluster is some machines and a server, on a virtual clock.
type cluster struct {
	divider    *divider
	machines   []*machine
	random     *rand.Rand
	now        time.Time
	maxStreams int
	maxRate    model.Rate
	// serverTakes, unless it is zero, is how many connections the server accepts.
	serverTakes int
	refusals    int
}

func newCluster(seed uint64, machines, maxStreams, wanted int) *cluster {
	c := &cluster{divider: newDivider(), random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0), maxStreams: maxStreams}
	for range machines {
		m := &machine{use: model.HostUse{Origin: origin, Wanted: wanted}}
		m.member = &member{notify: func(share model.Share) { m.inbox = append(m.inbox, share) }}
		c.divider.add(m.member)
		c.machines = append(c.machines, m)
	}
	return c
}

func (c *cluster) open() (total int) {
	for _, m := range c.machines {
		total += m.use.Open
	}
	return total
}

// run calls check after each step.
func (c *cluster) run(length time.Duration, check func()) {
	const step = 20 * time.Millisecond
	for range length / step {
		c.now = c.now.Add(step)
		for _, m := range c.machines {
			c.advance(m)
			if m.use.Open > 0 {
				m.openTime += step
			}
		}
		c.divider.step(c.maxStreams, c.maxRate, c.now)
		check()
	}
}

func (c *cluster) advance(m *machine) {
	for len(m.inbox) > 0 && c.random.IntN(3) > 0 {
		m.share = m.inbox[0]
		m.inbox = m.inbox[1:]
	}
	allowed := min(m.share.Streams[origin], m.use.Wanted)
	switch {
	case m.use.Open > allowed && c.random.IntN(4) == 0:
		m.use.Open--
	case m.use.Open < allowed && c.serverTakes > 0 && c.open() >= c.serverTakes:
		m.use.Refusals++
		c.refusals++
	case m.use.Open < allowed:
		m.use.Open++
		m.use.Worked = true
	}
	m.use.Connected = m.use.Open
	m.outbox = append(m.outbox, usage{m.share.Version, m.use})
	m.use.Pause = 0
	for len(m.outbox) > 0 && c.random.IntN(4) > 0 {
		c.divider.report(m.member, m.outbox[0].applied, []model.HostUse{m.outbox[0].use}, c.now)
		m.outbox = m.outbox[1:]
	}
}

func TestTheCapsHoldHoweverLateMessagesAre(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		c := newCluster(seed, 1+random.IntN(12), 1+random.IntN(20), 0)
		c.maxRate = 1e6
		c.run(20*time.Second, func() {
			if random.IntN(5) == 0 {
				c.machines[random.IntN(len(c.machines))].use.Wanted = random.IntN(3) * random.IntN(10)
			}
			var rate model.Rate
			for _, m := range c.machines {
				rate += m.member.rate
			}
			if c.open() > c.maxStreams || rate > c.maxRate*1.0001 {
				t.Fatalf("seed %d: there are %d connections of %d, at %v", seed, c.open(), c.maxStreams, rate)
			}
		})
	}
}

func TestMachinesTakeTurnsWhenThereAreTooFewConnections(t *testing.T) {
	const machines, maxStreams, length = 10, 4, 100 * time.Second
	c := newCluster(1, machines, maxStreams, 8)
	c.run(length, func() {})
	for i, m := range c.machines {
		if fair := length * maxStreams / machines; m.openTime < fair*3/4 {
			t.Errorf("machine %d has had a connection for %v, and its due is %v", i, m.openTime, fair)
		}
	}
}

func TestAServersOwnCapIsFoundAndSeldomTested(t *testing.T) {
	c := newCluster(2, 5, 64, 16)
	c.serverTakes = 7
	c.run(time.Minute, func() {})
	c.refusals = 0
	var open, steps int
	c.run(4*time.Minute, func() {
		open += c.open()
		steps++
	})
	if mean := float64(open) / float64(steps); mean < 6.5 || c.refusals > 30 {
		t.Errorf("there were %.1f connections on average, and %d refusals", mean, c.refusals)
	}
	c.serverTakes = 0
	c.run(8*time.Minute, func() {})
	if c.open() != 64 {
		t.Errorf("there are %d connections once the server takes any number", c.open())
	}
}

func TestOneMachinesPauseStopsAll(t *testing.T) {
	c := newCluster(3, 4, 8, 2)
	c.run(5*time.Second, func() {})
	c.machines[0].use.Pause = model.Duration(10 * time.Second)
	c.run(2*time.Second, func() {})
	c.run(7*time.Second, func() {
		if c.open() > 0 {
			t.Fatalf("%d connections are open during the pause", c.open())
		}
	})
	c.run(3*time.Second, func() {})
	if c.open() != 8 {
		t.Errorf("%d connections are open after the pause", c.open())
	}
}

func TestOneMachineAtATimeTriesAServerThatHasLetNobodyIn(t *testing.T) {
	d := newDivider()
	now := time.Unix(1e9, 0)
	granted := map[*member]bool{}
	for range 50 {
		m := &member{}
		m.notify = func(share model.Share) {
			if share.Streams[origin] > 0 {
				granted[m] = true
			}
		}
		d.add(m)
		d.report(m, 0, []model.HostUse{{Origin: origin, Wanted: 1}}, now)
	}
	d.step(64, 0, now.Add(trialGap/2))
	if len(granted) != 1 {
		t.Fatalf("%d machines may try it", len(granted))
	}
	d.report(d.members[0], 1, []model.HostUse{{Origin: origin, Wanted: 1, Worked: true}}, now)
	d.step(64, 0, now.Add(trialGap/2))
	if len(granted) != 50 {
		t.Errorf("%d machines may use it once it has worked", len(granted))
	}
}
