package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A unit is files that belong together: one file, a row or a group. It becomes
// a task, or a member of a batch, once in each epoch. Held units are kept in
// JSON, so the names of these fields are a stored format.
type unit struct {
	identity store.Identity
	// lot decides its shard and its place in a shuffle. It depends on names
	// alone, so every machine draws the same from any copy of the list.
	lot     uint64
	Key     []byte            `json:",omitempty"` // not a string, as it need not be UTF-8
	Files   []member          `json:",omitempty"`
	Columns map[string]string `json:",omitempty"`
	// Mixed names the columns in which its rows differ.
	Mixed []string `json:",omitempty"`
	// Problem is why it cannot run, if it cannot.
	Problem string `json:",omitempty"`
}

type member struct {
	store.Input
	// Source and Path put the files of a group in order.
	Source int    `json:",omitempty"`
	Path   string `json:",omitempty"`
}

func (u unit) inputs() []store.Input {
	inputs := make([]store.Input, len(u.Files))
	for i, f := range u.Files {
		inputs[i] = f.Input
	}
	return inputs
}

// identityIn is the unit's identity in an epoch.
func (u unit) identityIn(epoch int) store.Identity {
	if epoch == 0 {
		return u.identity
	}
	return identify(binary.BigEndian.Uint32(u.identity[:]), binary.AppendUvarint(u.identity[:], uint64(epoch)))
}

func (u unit) task(epoch int) *store.PlannedTask {
	return &store.PlannedTask{Identity: u.identityIn(epoch), Epoch: epoch, Key: string(u.Key), Inputs: u.inputs(), Columns: u.Columns, Problem: u.Problem}
}

func drawLot(name string) uint64 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])
}

// failure is a unit that stands for a problem, and for the files that it concerns.
func failure(problem string, files ...member) unit {
	name := []byte(problem)
	for _, f := range files {
		name = binary.AppendVarint(name, int64(f.File))
	}
	return unit{identity: identify(0, name), Files: files, Problem: problem}
}

// rowUnit makes one unit of an entry. List names the list that it is from.
func (p *planner) rowUnit(list string, e entry) unit {
	u := unit{Key: []byte(e.Key), Columns: e.Columns, Files: make([]member, len(e.Inputs))}
	var name []byte
	for i, in := range e.Inputs {
		u.Files[i].Input = in
		name = binary.AppendVarint(name, int64(in.File))
	}
	if e.Problem != "" {
		return failure(e.Problem, u.Files...)
	}
	// Rows are the same task if they lead to the same command. So a note that is
	// edited runs nothing again, and a file can be listed with two parameters.
	for _, column := range p.needs.passedOn {
		if value, has := e.Columns[column]; has && !slices.Contains(e.Facts, column) {
			name = fmt.Appendf(name, "\x00%s\x00%s", strings.ToLower(column), value)
		}
	}
	if e.Key != "" {
		name = append(append(name, 0), e.Key...)
	}
	u.identity = identify(uint32(e.Inputs[0].File), name)
	if p.rules.shards > 1 || p.rules.Shuffle != nil {
		u.lot = drawLot(strings.Join(e.Paths, "\x00") + e.Query)
	}
	if problem := p.needs.unmet(e.Paths, u); problem != "" {
		u.Problem = atLine(list, e.Line, problem)
	}
	return u
}

// mergeColumns keeps the columns on which u and another row agree.
func (u *unit) mergeColumns(columns map[string]string) {
	for name, value := range columns {
		switch have, had := u.Columns[name]; {
		case had && have != value:
			delete(u.Columns, name)
			u.Mixed = append(u.Mixed, name)
		case !had && !slices.Contains(u.Mixed, name):
			if u.Columns == nil {
				u.Columns = map[string]string{}
			}
			u.Columns[name] = value
		}
	}
}

// places says where each file is in u.Files.
func (u *unit) places() map[model.FileID]int {
	places := make(map[model.FileID]int, len(u.Files))
	for i, f := range u.Files {
		places[f.File] = i
	}
	return places
}

// addFile adds a file that u lacks, or takes its newer revision, and says
// whether it did either. It keeps places up to date.
func (u *unit) addFile(f member, places map[model.FileID]int) bool {
	i, has := places[f.File]
	switch {
	case !has:
		places[f.File], u.Files = len(u.Files), append(u.Files, f)
	case f.Revision > u.Files[i].Revision:
		u.Files[i] = f
	default:
		return false
	}
	return true
}
