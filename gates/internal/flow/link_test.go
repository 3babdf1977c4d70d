package flow

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/builtin"
	"github.com/sluice/sluice/internal/testbed"
)

// A cable is one direction of a network with deep buffers, in memory.
type cable struct {
	bytesPerSecond float64
	free           time.Time
	packets        chan packet
}

type packet struct {
	data    []byte
	arrival time.Time
}

func layCable(ctx context.Context, bytesPerSecond float64) (io.Writer, io.Reader) {
	c := &cable{bytesPerSecond: bytesPerSecond, packets: make(chan packet, 1<<14)}
	far, delivered := io.Pipe()
	context.AfterFunc(ctx, func() { delivered.Close() })
	go func() {
		for {
			select {
			case p := <-c.packets:
				sleep(ctx, time.Until(p.arrival))
				_, _ = delivered.Write(p.data)
			case <-ctx.Done():
				return
			}
		}
	}()
	return c, far
}

func (c *cable) Write(data []byte) (int, error) {
	const latency = 40*time.Millisecond + 7 // off round, like the rates, so that no two events tie
	c.free = latest(c.free, time.Now()).Add(timeFor(len(data), c.bytesPerSecond))
	c.packets <- packet{bytes.Clone(data), c.free.Add(latency)}
	return len(data), nil
}

type duplex struct {
	io.Reader
	io.Writer
}

func TestANetworkThatIsNotDeclaredIsMeasured(t *testing.T) {
	a, err := app.Parse([]byte(`<application><node name="far"/><stage name="n" builtin="simulate" node="far" rate="100003"/>
		<stage name="s" builtin="sample"><input from="n"/>
		<parameter name="sampling" min="0.01" max="1" initial="0.01"/></stage>
		</application>`), "app.xml", nil, []string{"simulate", "sample"})
	if err != nil {
		t.Fatal(err)
	}
	g := a.Graph()
	makeStage := func(ctx context.Context, instance int, env *gates.Env) (gates.Stage, error) {
		if instance == g.Result() {
			return gates.Func(func(context.Context, gates.Batch) error { return nil }), nil
		}
		return builtin.Stages()[g.Instances[instance].Stage.Builtin](ctx, env)
	}
	testbed.Bubble(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var ends [2]duplex
		ends[1].Writer, ends[0].Reader = layCable(ctx, 25_013)
		ends[0].Writer, ends[1].Reader = layCable(ctx, 25_013)
		var nodes [2]*Node
		for i, end := range ends {
			nodes[i], err = New(ctx, Config{
				Graph: g, Node: i, Make: makeStage, Fail: func(err error) { t.Error(err) },
				Connect: func(context.Context, int) (io.ReadWriter, error) { return end, nil },
			})
			if err != nil {
				t.Fatal(err)
			}
			nodes[i].Start()
			defer nodes[i].Close()
		}
		defer cancel()

		controller, values := adapt.New(app.ByModel, g), [][]float64{nil, {0.01}, nil}
		least, most := 1.0, 0.0
		for step := range 80 {
			time.Sleep(adapt.Period)
			far := nodes[1].Report()
			controller.Step(adapt.Reading{
				Stages:  []adapt.Stage{far.Stages[0].Stage, far.Stages[1].Stage, nodes[0].Report().Stages[0].Stage},
				Streams: []adapt.Stream{far.Streams[0].Stream, far.Streams[1].Stream},
			}, values)
			nodes[1].Suggest(map[int][]float64{1: values[1]})
			if step >= 60 {
				least, most = min(least, values[1][0]), max(most, values[1][0])
			}
		}
		t.Logf("the sampling settled from %.6f to %.6f", least, most)
		if least < 0.2 || most > 0.27 {
			t.Error("want a quarter, less the frames' overhead")
		}
	})
}

// Whatever another node sends, a stage gets only whole batches, and the stream ends only on an end frame.
func FuzzReceive(f *testing.F) {
	var valid bytes.Buffer
	frames := gob.NewEncoder(&valid)
	for _, sent := range []frame{{Batch: []byte("\x01a\x00")}, {TaskEnd: &taskEnd{Task: 1}}, {}} {
		if err := frames.Encode(sent); err != nil {
			f.Fatal(err)
		}
		f.Add(bytes.Clone(valid.Bytes()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}
		inbox := make(chan message, len(data))
		err := receive(t.Context(), conn, "sender", inbox)
		close(inbox)
		ended := false
		for m := range inbox {
			ended = m.isEnd()
			if m.batch == nil {
				continue
			}
			if records := slices.Collect(m.batch.Records()); len(records) != m.batch.Len() {
				t.Errorf("a batch of %d records yields %d", m.batch.Len(), len(records))
			}
		}
		if ended != (err == nil) {
			t.Errorf("the stream's end has come: %t; the error is %v", ended, err)
		}
	})
}
