package results

import (
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAFullBacklogHoldsAttemptsOnlyWhileItCanShrink(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		b := newBacklog(10)
		admitted := make(chan struct{}, 4)
		admit := func() {
			go func() {
				if b.admit(t.Context(), func(string) {}) == nil {
					admitted <- struct{}{}
				}
			}()
		}
		want := func(n int, when string) {
			t.Helper()
			synctest.Wait()
			if len(admitted) != n {
				t.Fatalf("%s, %d attempts have been admitted, want %d", when, len(admitted), n)
			}
		}
		admit()
		admit()
		want(2, "with nothing held")
		b.finish(2, 11)
		admit()
		want(2, "while an earlier task runs")
		b.setPrinting(true)
		b.finish(1, 0)
		want(2, "while the printer is at work")
		b.setPrinting(false)
		want(3, "with nothing else to wait for")
		admit()
		b.remove(2)
		want(4, "once the output has been printed")
	})
}
