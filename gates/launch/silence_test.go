package launch_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
)

// A hangingStage never returns from the method that its setting "in" names.
type hangingStage struct {
	in   string
	done <-chan struct{}
}

func (h hangingStage) hang(method string) error {
	if method == h.in {
		<-h.done
	}
	return nil
}

func (h hangingStage) Process(context.Context, gates.Batch) error { return h.hang("Process") }
func (h hangingStage) Finish() error                              { return h.hang("Finish") }
func (h hangingStage) Save() ([]byte, error)                      { return nil, h.hang("Save") }
func (h hangingStage) Restore([]byte) error                       { return nil }

var hanging = map[string]gates.Maker{
	"hang": func(ctx context.Context, env *gates.Env) (gates.Stage, error) {
		return hangingStage{in: env.Settings["in"], done: ctx.Done()}, nil
	},
}

func TestAHungStageIsNamedAndTimesOut(t *testing.T) {
	for _, tc := range []struct {
		method, attribute string
		timeout           time.Duration
	}{
		{"Process", `timeout="1m"`, 0},
		{"Process", `timeout="1m"`, time.Second},
		{"Finish", "", time.Minute},
		{"Save", "", time.Minute},
	} {
		testbed.Bubble(t, func(t *testing.T) {
			// The stage before it is held up too, but only by back-pressure.
			a := load(t, `<dataset name="d"/><stage name="before" builtin="pass"><input from="d"/></stage>
				<stage name="stuck" builtin="hang" `+tc.attribute+`>
				<input from="before"/><set name="in" value="`+tc.method+`"/></stage>`, hanging)
			options := launch.Options{Timeout: tc.timeout, SaveAtEnd: true, Save: func(launch.Checkpoint) error {
				return nil
			}}
			r := a.Start(t.Context(), options)
			task := tasks(t, numbers(1, 1000))[0]
			go func() {
				if r.Feed(t.Context(), task) == nil {
					r.EndFiles()
				}
			}()
			time.Sleep(30 * time.Second)
			if waiting := r.Status().Waiting; !strings.HasPrefix(waiting, "stage stuck, ") {
				t.Errorf("%+v: it is waiting for %q", tc, waiting)
			}
			err := r.Wait()
			wantError(t, err, "stage stuck")
			if !errors.Is(err, launch.ErrTimeout) {
				t.Errorf("%+v: %v is not ErrTimeout", tc, err)
			}
		})
	}
}

func TestWaitingForDataIsNoTimeout(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		a := load(t, `<dataset name="d"/><stage name="total" builtin="sum"><input from="d"/></stage>
			<stage name="instrument" builtin="hang" rate="live"><set name="in" value="Process"/></stage>`, hanging)
		ctx, cancel := context.WithCancel(t.Context())
		r := a.Start(ctx, launch.Options{Timeout: time.Second})
		time.Sleep(30 * time.Second)
		waiting := r.Status().Waiting
		cancel()
		if err := r.Wait(); waiting != "" || !errors.Is(err, context.Canceled) {
			t.Errorf("it was waiting for %q, and ended with %v", waiting, err)
		}
	})
}
