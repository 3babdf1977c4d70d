package catalog

import (
	"encoding/binary"

	"github.com/sluice/sluice/store"
)

// A draft is a task that has no number yet.
type draft struct {
	Identity store.Identity
	Key      string            `json:",omitempty"`
	Inputs   []store.Input     `json:",omitempty"`
	Columns  map[string]string `json:",omitempty"`
	Problem  string            `json:",omitempty"`
}

func (p *planner) draft(_ int, e entry) draft {
	if e.Problem != "" {
		return draft{Identity: identify(0, []byte(e.Problem)), Problem: e.Problem}
	}
	var name []byte
	for _, in := range e.Inputs {
		name = binary.AppendVarint(name, int64(in.File))
	}
	return draft{Identity: identify(uint32(e.Inputs[0].File), name), Inputs: e.Inputs, Columns: e.Columns}
}
