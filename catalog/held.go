package catalog

import (
	"encoding/json"

	"github.com/sluice/sluice/store"
)

// fragment encodes g, or a part of it, for the store. Planned says that its first epoch is in the plan.
func (g *fileGroup) fragment(planned bool) store.HeldFragment {
	content, _ := json.Marshal(g) // numbers and strings always marshal
	return store.HeldFragment{Identity: g.identity, ShuffleKey: g.shuffleKey, Planned: planned, Content: content}
}

// assemble puts groups together from their fragments, which may repeat one another.
func assemble(fragments []store.HeldFragment) (map[store.Identity]*fileGroup, error) {
	groups := make(map[store.Identity]*fileGroup, len(fragments))
	indexes := map[store.Identity]fileIndex{}
	for _, fragment := range fragments {
		part := &fileGroup{identity: fragment.Identity, shuffleKey: fragment.ShuffleKey}
		if err := json.Unmarshal(fragment.Content, part); err != nil {
			return nil, err
		}
		g := groups[fragment.Identity]
		if g == nil {
			groups[fragment.Identity] = part
			continue
		}
		if indexes[g.identity] == nil {
			indexes[g.identity] = g.index()
		}
		for _, f := range part.Files {
			g.addFile(f, indexes[g.identity])
		}
		g.markMixed(part.Mixed)
		g.mergeColumns(part.Columns)
	}
	return groups, nil
}
