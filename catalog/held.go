package catalog

import (
	"encoding/json"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// piece encodes u, or a part of it, for the store.
func (u unit) piece(planned bool) store.Piece {
	content, _ := json.Marshal(u) // numbers and strings always marshal
	return store.Piece{Identity: u.identity, Lot: u.lot, Planned: planned, Content: content}
}

// assemble puts units together from their pieces, which may repeat one another.
func assemble(pieces []store.Piece) (map[store.Identity]*unit, error) {
	units := make(map[store.Identity]*unit, len(pieces))
	places := map[store.Identity]map[model.FileID]int{}
	for _, piece := range pieces {
		part := &unit{identity: piece.Identity, lot: piece.Lot}
		if err := json.Unmarshal(piece.Content, part); err != nil {
			return nil, err
		}
		u := units[piece.Identity]
		if u == nil {
			units[piece.Identity] = part
			continue
		}
		if places[u.identity] == nil {
			places[u.identity] = u.places()
		}
		for _, f := range part.Files {
			u.addFile(f, places[u.identity])
		}
		for _, name := range part.Mixed {
			delete(u.Columns, name)
		}
		u.Mixed = union(u.Mixed, part.Mixed)
		u.mergeColumns(part.Columns)
	}
	return units, nil
}
