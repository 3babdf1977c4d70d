package launch

import (
	"testing"
	"time"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAClockThatJumpsDoesNotMoveADeadline(t *testing.T) {
	const day = 24 * time.Hour
	a, err := app.Parse([]byte(`<application><dataset name="d" deadline="2h"/></application>`), "app.xml", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, jump := range []time.Duration{3 * time.Hour, -3 * time.Hour, 3650 * day, -3650 * day} {
		m := newMonitor(a, a.Graph(), Options{Size: func() model.Bytes { return 1000 }})
		m.launched = testbed.Jumped(t, m.launched, -jump) // as the launch looks from after the jump
		m.finish()
		if left, notes := m.reading().Time, m.snapshot().Notes; left < time.Hour || left > 2*time.Hour || len(notes) > 0 {
			t.Errorf("after a jump of %v, %v is left, and the notes are %q", jump, left, notes)
		}
	}
}
