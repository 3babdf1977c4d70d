package gates_test

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sluice/sluice/gates"
)

// newGrep makes a stage that passes on the records which hold its setting "word".
func newGrep(_ context.Context, env *gates.Env) (gates.Stage, error) {
	word, out := []byte(env.Settings["word"]), env.Out()
	return gates.Stateless(func(_ context.Context, in gates.Batch) error {
		for record := range in.Records() {
			if bytes.Contains(record, word) {
				out.Emit(record)
			}
		}
		return nil
	}), nil
}

// A stage can be tested with no runtime. As a program, its main function would be gates.Main(newGrep).
func Example() {
	out := gates.NewOutput(func(b gates.Batch) int {
		for record := range b.Records() {
			fmt.Printf("%s\n", record)
		}
		return 0
	})
	env := &gates.Env{Settings: map[string]string{"word": "gate"}, Outputs: map[string]*gates.Output{"": out}}
	stage, _ := newGrep(context.Background(), env)

	var in gates.Batch
	in.Append([]byte("a weir"))
	in.Append([]byte("a sluice gate"))
	_ = stage.Process(context.Background(), in)
	// Output: a sluice gate
}
