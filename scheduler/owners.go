package scheduler

import (
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/model"
)

// An ownerIndex says which accounts have a job, or a dataset, with each short name.
// Requests read it without a turn on the loop. It is safe for concurrent use.
type ownerIndex struct {
	mu      sync.RWMutex
	byShort map[string][]string
}

func newOwnerIndex() *ownerIndex { return &ownerIndex{byShort: map[string][]string{}} }

func (x *ownerIndex) add(fullName string) {
	owner, short := model.SplitName(fullName)
	x.mu.Lock()
	defer x.mu.Unlock()
	if !slices.Contains(x.byShort[short], owner) {
		x.byShort[short] = append(x.byShort[short], owner)
	}
}

func (x *ownerIndex) remove(fullName string) {
	owner, short := model.SplitName(fullName)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.byShort[short] = slices.DeleteFunc(x.byShort[short], func(other string) bool { return other == owner })
	if len(x.byShort[short]) == 0 {
		delete(x.byShort, short)
	}
}

func (x *ownerIndex) owners(short string) []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Clone(x.byShort[short])
}

// withoutOwner returns a name as its owner chose it. One that claims another owner stays as it is, and is then not valid.
func withoutOwner(owner, name string) string {
	return strings.TrimPrefix(name, model.FullName(owner, ""))
}
