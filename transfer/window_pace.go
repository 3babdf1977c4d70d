package transfer

import (
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

const (
	// A reader's demand is published this often.
	reportInterval = 50 * time.Millisecond
	// A reader that has waited for bytes counts as starved for this long.
	starvedFor = 500 * time.Millisecond
	// Its rate is a mean over about this many seconds.
	rateSeconds = 4
	// The window grows by at most this multiple of what has been read, so that little is fetched for a tool such as head.
	leadPerByteRead = 16
	// However short the cover is, this much is held, since streams deliver unevenly.
	minCover = 5 * time.Second
)

// A pace measures how fast a reader takes bytes when it does not have to wait for them.
type pace struct {
	total model.Bytes
	// These are sums in which older readings count for less.
	bytes, seconds float64

	returnedAt, reportedAt, starvedAt time.Time
}

func (p *pace) started() bool { return !p.reportedAt.IsZero() }

// beginRead notes a read that may have to wait, and says whether it is time to publish the demand.
func (p *pace) beginRead(now time.Time, starved bool) (report bool) {
	if !p.returnedAt.IsZero() {
		away := now.Sub(p.returnedAt).Seconds()
		kept := math.Exp(-min(1, away/rateSeconds))
		p.bytes *= kept
		p.seconds = kept*p.seconds + away
		p.returnedAt = time.Time{}
	}
	report = now.Sub(p.reportedAt) >= reportInterval || starved && p.reportedAt.Sub(p.starvedAt) >= starvedFor
	if starved {
		p.starvedAt = now
	}
	if report {
		p.reportedAt = now
	}
	return report
}

func (p *pace) endRead(now time.Time, n model.Bytes) {
	p.total += n
	p.bytes += float64(n)
	p.returnedAt = now
}

// rate is zero until the reader has been timed for a while.
func (p *pace) rate() model.Rate {
	if p.seconds < reportInterval.Seconds() {
		return 0
	}
	return model.Rate(p.bytes / p.seconds)
}

// wantedLead is how far ahead of the reader it is worth fetching.
func (p *pace) wantedLead(cover time.Duration) model.Bytes {
	lead := leadPerByteRead * p.total
	if rate := p.rate(); rate > 0 {
		lead = min(lead, model.Bytes(float64(rate)*max(cover, minCover).Seconds()))
	}
	return DefaultWindow + lead
}

// demand is what a reader that has some bytes in hand needs from the network.
func (p *pace) demand(inHand model.Bytes, whole bool) streams.Demand {
	d := streams.Demand{Rate: p.rate(), Staged: inHand}
	if !whole && p.reportedAt.Sub(p.starvedAt) < starvedFor {
		d.Short = 1
		d.Idle = 1
	}
	return d
}

// A clientDemand joins what a client's jobs are known to need with what its Readers are seen to take.
type clientDemand struct {
	mu       sync.Mutex
	jobs     streams.Demand
	byReader map[*window]streams.Demand
	readers  streams.Demand // their sum
}

func (d *clientDemand) add(w *window) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byReader == nil {
		d.byReader = map[*window]streams.Demand{}
	}
	d.byReader[w] = streams.Demand{}
}

func (d *clientDemand) replaceLocked(w *window, now streams.Demand) {
	before, open := d.byReader[w]
	if !open {
		return
	}
	d.byReader[w] = now
	d.readers.Rate += now.Rate - before.Rate
	d.readers.Staged += now.Staged - before.Staged
	d.readers.Short += now.Short - before.Short
	d.readers.Idle += now.Idle - before.Idle
}

// changeDemand makes a change, and tells the hosts of the result.
func (c *Client) changeDemand(change func(*clientDemand)) {
	d := &c.demand
	d.mu.Lock()
	change(d)
	total := d.jobs
	if d.readers.Rate >= 1 { // Less is what rounding has left of readers that have gone.
		// The jobs' rate is of tasks that have ended, which may have been readers too.
		total.Rate = max(total.Rate, d.readers.Rate)
	}
	total.Staged += d.readers.Staged
	total.Short += d.readers.Short
	total.Idle += d.readers.Idle
	c.consumer.SetDemand(total)
	d.mu.Unlock()
	c.flow.markUrgent()
}

func (c *Client) setReaderDemand(w *window, demand streams.Demand) {
	c.changeDemand(func(d *clientDemand) { d.replaceLocked(w, demand) })
}

func (c *Client) removeReader(w *window) {
	c.changeDemand(func(d *clientDemand) {
		d.replaceLocked(w, streams.Demand{})
		delete(d.byReader, w)
	})
}
