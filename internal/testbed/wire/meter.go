package wire

import (
	"encoding/binary"
	"sync"

	"github.com/sluice/sluice/model"
)

// Counts say what has crossed a wire so far.
type Counts struct {
	// Received is the TCP payload that has reached the near end.
	Received model.Bytes
	// Dials is how many connections the near end has tried to open, whether or not the packets got through.
	Dials int
	// MostOpen is the most connections that the far end has had at once, from a first packet to either side's goodbye.
	MostOpen int
}

// Counts returns what has crossed the wire so far.
func (w *Wire) Counts() Counts {
	w.meter.mu.Lock()
	defer w.meter.mu.Unlock()
	return w.meter.counts
}

// A meter reads the TCP headers of the packets on a wire.
type meter struct {
	mu     sync.Mutex
	counts Counts
	// dialled holds the first sequence number of the latest connection from each of the near end's ports.
	dialled map[uint16]uint32
	open    map[uint16]bool // by the near end's port
}

// A segment is the part of a TCP header that the meter needs.
type segment struct {
	source, destination uint16
	sequence            uint32
	opens, closes       bool
	payload             int
}

func parseSegment(packet []byte) (_ segment, isTCP bool) {
	const minHeaders, tcp, fin, syn, rst = 40, 6, 0x01, 0x02, 0x04
	if len(packet) < minHeaders || packet[0]>>4 != 4 || packet[9] != tcp {
		return segment{}, false
	}
	header := packet[4*(packet[0]&0x0f):]
	flags := header[13]
	return segment{
		source:      binary.BigEndian.Uint16(header[0:]),
		destination: binary.BigEndian.Uint16(header[2:]),
		sequence:    binary.BigEndian.Uint32(header[4:]),
		opens:       flags&syn != 0,
		closes:      flags&(fin|rst) != 0,
		payload:     len(header) - 4*int(header[12]>>4),
	}, true
}

func (m *meter) countOutgoing(packet []byte, delivered bool) {
	s, isTCP := parseSegment(packet)
	if !isTCP || !s.opens && !s.closes {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == nil {
		m.open = map[uint16]bool{}
		m.dialled = map[uint16]uint32{}
	}
	if s.opens && m.dialled[s.source] != s.sequence { // Otherwise the kernel is repeating itself.
		m.dialled[s.source] = s.sequence
		m.counts.Dials++
	}
	switch {
	case !delivered:
	case s.opens:
		m.open[s.source] = true
		m.counts.MostOpen = max(m.counts.MostOpen, len(m.open))
	default:
		delete(m.open, s.source)
	}
}

func (m *meter) countIncoming(packet []byte, delivered bool) {
	s, isTCP := parseSegment(packet)
	if !isTCP {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if delivered {
		m.counts.Received += model.Bytes(s.payload)
	}
	if s.closes {
		delete(m.open, s.destination)
	}
}
