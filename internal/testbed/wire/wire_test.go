package wire

import (
	"testing"
	"time"
)

func TestABottleneckSpacesPacketsAndDropsThoseBeyondItsQueue(t *testing.T) {
	link, now := bottleneck{rate: 1e6, queue: 10 * time.Millisecond}, time.Unix(0, 0)
	for i := range 20 {
		sent, ok := link.send(1000, now)
		if want := now.Add(time.Duration(i+1) * time.Millisecond); ok != (i <= 10) || ok && !sent.Equal(want) {
			t.Errorf("packet %d is sent: %v, after %v", i, ok, sent.Sub(now))
		}
	}
	if sent, ok := link.send(1000, now.Add(time.Second)); !ok || sent.Sub(now) != 1001*time.Millisecond {
		t.Errorf("once the queue has drained, a packet is sent: %v, after %v", ok, sent.Sub(now))
	}
}
