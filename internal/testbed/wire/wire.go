// Package wire is a wide-area path for tests and benchmarks, on which the
// kernel's own TCP meets delay, loss, a bottleneck's queue and outages.
//
// A wire joins two network namespaces of its own, packet by packet. Servers run
// at the far end and listen on its loopback, as they would anywhere. The near end
// has no loopback, and reaches that same address over the wire. So a server's
// URLs, certificates and passive ports need no change.
//
// It needs Linux, and the right to make namespaces.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	mtu = 1500
	// maxInFlight is how many packets one direction can hold: 100 MB/s for half a second.
	maxInFlight = 32_000
	// The bottleneck queues a round trip's worth of packets, and at least this much.
	minQueue = 20 * time.Millisecond
)

// A Config describes a path. Each direction has the whole rate to itself.
type Config struct {
	RTT time.Duration
	// Rate is that of the bottleneck, headers included. Zero means none.
	Rate model.Rate
	// Loss is the share of packets that are dropped at random.
	Loss float64
	// Congestion names the servers' congestion control, such as "cubic". Setting it
	// takes iproute2. The default is the machine's own.
	Congestion string
	// Address is the far end's, which must be a loopback one. The default is 127.0.0.1.
	Address netip.Addr
	// Near, if set, is a near end to share with wires to other addresses. Its owner closes it.
	Near *End
}

// A Wire is a path between two ends.
type Wire struct {
	Near, Far *End

	config  Config
	devices []*os.File
	relays  sync.WaitGroup
	cut     atomic.Bool
	meter   meter
}

// New makes a wire, which the caller must close.
func New(config Config) (_ *Wire, err error) {
	config.Address = cmp.Or(config.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	w := &Wire{config: config, Near: config.Near}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("make a wire: %w", err), w.Close())
		}
	}()
	if w.Near == nil {
		if w.Near, err = NewEnd(); err != nil {
			return nil, err
		}
	}
	if w.Far, err = NewEnd(); err != nil {
		return nil, err
	}
	if err := w.Far.startLoopback(); err != nil {
		return nil, err
	}
	// These two addresses are from the range that is set aside for documentation.
	client, router := netip.AddrFrom4([4]byte{192, 0, 2, 1}), netip.AddrFrom4([4]byte{192, 0, 2, 2})
	near, err := w.Near.addDevice(client, config.Address)
	if err != nil {
		return nil, err
	}
	w.devices = append(w.devices, near)
	far, err := w.Far.addDevice(router, client)
	if err != nil {
		return nil, err
	}
	w.devices = append(w.devices, far)
	if config.Congestion != "" {
		if err := w.Far.setCongestion(client, config.Congestion); err != nil {
			return nil, err
		}
	}
	w.relay(near, far, w.meter.countOutgoing)
	w.relay(far, near, w.meter.countIncoming)
	return w, nil
}

// setCongestion goes by way of a route, since a namespace may have only a few algorithms as its default.
func (e *End) setCongestion(peer netip.Addr, algorithm string) error {
	return e.Enter(func() error {
		route := exec.Command("ip", "route", "replace", peer.String(), "dev", "wire0", "congctl", algorithm)
		if said, err := route.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", route, err, said)
		}
		return nil
	})
}

// Cut drops every packet from now on, and tells neither end.
func (w *Wire) Cut() { w.cut.Store(true) }

// Restore undoes Cut.
func (w *Wire) Restore() { w.cut.Store(false) }

// Close removes the wire. An end lasts until the last process in it has gone.
func (w *Wire) Close() error {
	var errs []error
	for _, device := range w.devices {
		errs = append(errs, device.Close())
	}
	w.relays.Wait()
	if w.Far != nil {
		errs = append(errs, w.Far.Close())
	}
	if w.Near != nil && w.config.Near == nil {
		errs = append(errs, w.Near.Close())
	}
	return errors.Join(errs...)
}

type packet struct {
	buffer  *[mtu]byte
	length  int
	arrival time.Time
}

var buffers = sync.Pool{New: func() any { return new([mtu]byte) }}

// relay carries one direction until the devices are closed. Count sees each packet as it leaves its sender.
func (w *Wire) relay(from, to *os.File, count func(packet []byte, delivered bool)) {
	inFlight := make(chan packet, maxInFlight)
	w.relays.Go(func() {
		defer close(inFlight)
		link := bottleneck{rate: w.config.Rate, queue: max(minQueue, w.config.RTT)}
		for {
			buffer := buffers.Get().(*[mtu]byte)
			length, err := from.Read(buffer[:])
			if err != nil {
				return
			}
			var sent time.Time
			delivered := !w.cut.Load() && rand.Float64() >= w.config.Loss
			if delivered {
				sent, delivered = link.send(length, time.Now())
			}
			count(buffer[:length], delivered)
			if delivered {
				inFlight <- packet{buffer, length, sent.Add(w.config.RTT / 2)}
			} else {
				buffers.Put(buffer)
			}
		}
	})
	w.relays.Go(func() {
		for p := range inFlight {
			time.Sleep(time.Until(p.arrival))
			_, _ = to.Write(p.buffer[:p.length]) // A packet that is not taken is one more that is lost.
			buffers.Put(p.buffer)
		}
	})
}

// A bottleneck sends packets one after another, and drops those that would wait too long.
type bottleneck struct {
	rate      model.Rate
	queue     time.Duration
	busyUntil time.Time
}

// send returns when a packet will have been sent, if it will be.
func (b *bottleneck) send(length int, now time.Time) (sent time.Time, ok bool) {
	if b.rate == 0 {
		return now, true
	}
	wait := max(0, b.busyUntil.Sub(now))
	if wait > b.queue {
		return time.Time{}, false
	}
	b.busyUntil = now.Add(wait + time.Duration(float64(length)/float64(b.rate)*float64(time.Second)))
	return b.busyUntil, true
}
