package streams

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	minEpoch = 100 * time.Millisecond
	// An epoch in which no bytes arrive is extended up to maxLull. A longer silence is an outage.
	maxLull   = time.Second
	peakLasts = time.Second
	// maxWaits bounds how many waits for an answer are kept in one epoch.
	maxWaits = 256
	// Jitter of this much is not taken for a queue, however near the server is.
	jitter = 4 * time.Millisecond
)

// A reading is what the streams did in one or more epochs.
type reading struct {
	bytes float64
	// These are of the requests that ended.
	requests, fileBytes float64
	seconds             float64
	streamSeconds       float64
	epochs              int
}

func (r reading) throughput() float64 { return r.bytes / r.seconds }
func (r reading) perStream() float64  { return r.bytes / r.streamSeconds }

// busy is the mean number of streams that had a request.
func (r reading) busy() float64 { return r.streamSeconds / r.seconds }

// recent is what a sum keeps of itself at each epoch, if it is to stand for the last few.
const recent = 0.75

// plus keeps only a share of the older epochs, so that the sum follows a link that changes.
func (r reading) plus(next reading, kept float64) reading {
	return reading{
		bytes:         kept*r.bytes + next.bytes,
		requests:      kept*r.requests + next.requests,
		fileBytes:     kept*r.fileBytes + next.fileBytes,
		seconds:       kept*r.seconds + next.seconds,
		streamSeconds: kept*r.streamSeconds + next.streamSeconds,
		epochs:        r.epochs + 1,
	}
}

// A meter measures a host's streams, in epochs of a round trip or two.
type meter struct {
	start          Sample  // the sample with which the current epoch began
	last, previous reading // the two latest epochs

	perStream float64 // what one stream carries, smoothed, counting its waits for answers
	best      float64 // the most that perStream has been lately
	// peak is the highest throughput of an epoch in the last second or so, and peakAt is when that ended.
	peak   float64
	peakAt time.Time
	// warm says that the streams have got past their first slow start.
	warm bool
	work float64 // the stream seconds in an epoch, smoothed

	waits       []time.Duration // for the answers that came in this epoch
	latency     time.Duration   // the wait for an answer, smoothed
	baseLatency time.Duration   // the shortest wait, which is one with no queue on the path
	// These are the lower quartile and the median of the waits, in the last epoch that had any.
	lowWait, medianWait time.Duration
	answeredAt          time.Time // the end of that epoch
	// queueingSince is when Queueing became true.
	queueingSince time.Time
	// slowedAt is the end of the last epoch whose answers came a little late, as when a link has only just filled.
	slowedAt time.Time
	// serverDelay is a wait beyond baseLatency that has proved not to be our own doing.
	serverDelay time.Duration
}

// PerStream is what one busy stream has recently carried.
func (m *meter) PerStream() model.Rate { return model.Rate(m.perStream) }

// Latency is how long a request usually waits for its answer, or zero before the first.
func (m *meter) Latency() time.Duration { return m.latency }

func (m *meter) noteWait(wait time.Duration, first bool) {
	if m.latency == 0 {
		m.latency = wait
		m.baseLatency = wait
	}
	// One wait through an outage must not make every later epoch long.
	m.latency += (min(wait, 3*m.latency) - m.latency) / 8
	m.baseLatency = min(m.baseLatency, wait)
	// The first wait on a connection may include some of its setting up, so it cannot show a queue.
	misleads := first && m.delayed(wait)
	if len(m.waits) < maxWaits && !misleads {
		m.waits = append(m.waits, wait)
	}
}

// Due says whether an epoch has ended, so that it is time for Observe.
func (m *meter) Due(now time.Time) bool {
	length := max(minEpoch, 2*m.latency)
	if m.start.Starved || m.perStream == 0 { // Idle slots cannot wait for a better measure.
		length = max(minEpoch/2, m.latency)
	}
	return now.Sub(m.start.Time) >= length
}

// measure ends the epoch, and says whether it has told anything about the streams.
func (m *meter) measure(s Sample) bool {
	r := reading{
		bytes:         float64(s.Bytes - m.start.Bytes),
		requests:      float64(s.Requests - m.start.Requests),
		fileBytes:     float64(s.FileBytes - m.start.FileBytes),
		seconds:       s.Time.Sub(m.start.Time).Seconds(),
		streamSeconds: s.StreamSeconds - m.start.StreamSeconds,
		epochs:        1,
	}
	if r.bytes == 0 && r.streamSeconds > 0 && r.seconds < maxLull.Seconds() {
		// Otherwise a slow stream would be timed only in the epochs when its bursts land.
		return false
	}
	first := m.start.Time.IsZero()
	m.start = s
	m.summariseWaits(s.Time)
	if first || r.bytes == 0 || r.streamSeconds == 0 {
		return false
	}
	m.previous, m.last = m.last, r
	m.warm = m.warm || !m.accelerating()

	if m.perStream == 0 {
		m.perStream = r.perStream()
	}
	// An epoch that caught only the last bytes of a burst says little.
	m.work += (r.streamSeconds - m.work) / 3
	weight := min(1, 2*r.streamSeconds/m.work)
	measured := m.perStream + weight*(r.perStream()-m.perStream)
	m.best = max(measured, 0.99*m.best)
	m.perStream += (measured - m.perStream) / 3
	if r.throughput() > m.peak || s.Time.Sub(m.peakAt) > peakLasts {
		m.peak = r.throughput()
		m.peakAt = s.Time
	}
	return true
}

func (m *meter) summariseWaits(now time.Time) {
	if len(m.waits) == 0 {
		return
	}
	wasQueueing := m.Queueing()
	slices.Sort(m.waits)
	m.lowWait = m.waits[len(m.waits)/4]
	m.medianWait = m.waits[len(m.waits)/2]
	m.waits = m.waits[:0]
	m.answeredAt = now
	if !wasQueueing {
		m.queueingSince = now
	}
	if usual := m.usualWait(); m.medianWait > usual+usual/16+jitter {
		m.slowedAt = now
	}
}

// usualWait is how long an answer takes when there is no queue on the path.
func (m *meter) usualWait() time.Duration {
	usual := m.baseLatency + m.serverDelay
	if m.start.CostlyRanges { // The new connection may or may not be ready in time.
		usual += m.baseLatency
	}
	return usual
}

// delayed says whether a wait for an answer is long enough to have been spent in a queue.
func (m *meter) delayed(wait time.Duration) bool {
	usual := m.usualWait()
	return wait > usual+usual/4+jitter
}

// Queueing says whether nearly all answers come late, which is the mark of a
// full link or a server at its limit: more streams would only lengthen the queue.
func (m *meter) Queueing() bool { return m.delayed(m.lowWait) }

// accelerating says whether the streams are still in slow start, and so have yet to show what they can do.
func (m *meter) accelerating() bool {
	return m.previous.epochs == 0 || m.last.perStream() > 1.3*m.previous.perStream()
}

// steady says whether the last two epochs were alike. On an overfull link they are not, since
// many streams lose packets at once, and then deliver what they have held back in a burst.
func (m *meter) steady() bool {
	return !m.accelerating() && m.last.perStream() > 0.7*m.previous.perStream()
}
