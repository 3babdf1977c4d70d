package launch_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
)

// The benchmark's stages each look at every item, which is a number in eight bytes.
func init() {
	testStages["items"] = func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		n, err := strconv.ParseUint(env.Settings["n"], 10, 64)
		return gates.Func(func(context.Context, gates.Batch) error {
			out, item := env.Out(), make([]byte, 8)
			for i := range n {
				binary.LittleEndian.PutUint64(item, i)
				out.Emit(item)
			}
			return io.EOF
		}), err
	}
	testStages["double"] = func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		out, item := env.Out(), make([]byte, 8)
		return gates.Func(func(_ context.Context, in gates.Batch) error {
			for record := range in.Records() {
				binary.LittleEndian.PutUint64(item, 2*binary.LittleEndian.Uint64(record))
				out.Emit(item)
			}
			return nil
		}), nil
	}
	testStages["add"] = func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		return &adder{sum{out: env.Out()}}, nil
	}
}

type adder struct{ sum }

func (a *adder) Process(_ context.Context, in gates.Batch) error {
	for record := range in.Records() {
		a.total += int(binary.LittleEndian.Uint64(record))
	}
	return nil
}

// BenchmarkThreeStages times whole runs, the start of their processes included.
func BenchmarkThreeStages(b *testing.B) {
	const items = 50_000_000
	for _, tc := range []struct {
		name, middle string
		options      launch.Options
	}{
		{"one process", `builtin="double">`, launch.Options{}},
		{"three processes over gRPC", `builtin="double" node="b">`, apart},
		{"a program in the middle", `><program command="${self}"><arg>stage</arg><arg>double</arg></program>`,
			launch.Options{}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			a := load(b, fmt.Sprintf(`<stage name="i" builtin="items" node="a"><set name="n" value="%d"/></stage>
				<stage name="d" %s<input from="i"/></stage><stage name="s" builtin="add"><input from="d"/></stage>`,
				items, tc.middle), nil)
			for b.Loop() {
				if got := mustRun(b, a, tc.options); got != fmt.Sprintln(items*(items-1)) {
					b.Fatalf("the sum is %s", got)
				}
			}
			b.ReportMetric(float64(b.N)*items/1e6/b.Elapsed().Seconds(), "Mitems/s")
		})
	}
}
