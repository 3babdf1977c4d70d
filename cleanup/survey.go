package cleanup

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// Remains are what an earlier process left in the staging area.
type Remains struct {
	Files    []model.FileID    // each has a folder of its own
	Datasets []model.DatasetID // each has a shared folder
	Scratch  []string          // the tokens of attempts
}

// Survey lists the folders that Sluice has made. Anything else is a stranger's, and is left out.
func (a *Area) Survey() (r Remains, err error) {
	entries, err := a.list(".")
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		number, shared := strings.CutPrefix(entry.Name(), sharedPrefix)
		id, notNumber := strconv.ParseInt(number, 10, 64)
		token, scratch := strings.CutPrefix(entry.Name(), scratchPrefix)
		switch {
		case scratch:
			r.Scratch = append(r.Scratch, token)
		case notNumber != nil:
		case shared:
			r.Datasets = append(r.Datasets, model.DatasetID(id))
		default:
			r.Files = append(r.Files, model.FileID(id))
		}
	}
	return r, err
}
