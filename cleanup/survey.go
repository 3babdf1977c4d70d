package cleanup

import (
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// A Survey lists what an earlier process left in the staging area.
type Survey struct {
	Files    []model.FileID    // each has a folder of its own
	Datasets []model.DatasetID // each has a shared folder
	// Workspaces has the folders of each attempt, by its token.
	Workspaces map[string][]string
}

// Survey lists the folders that Sluice has made. Anything else is a stranger's, and is left out.
func (a *Area) Survey() (Survey, error) {
	s := Survey{Workspaces: map[string][]string{}}
	entries, err := a.list(".")
	for _, entry := range entries {
		if entry.IsDir() {
			s.add(entry.Name())
		}
	}
	return s, err
}

func (s *Survey) add(folder string) {
	for _, prefix := range []string{scratchPrefix, taskPrefix} {
		if rest, found := strings.CutPrefix(folder, prefix); found {
			token, _, _ := strings.Cut(rest, ".")
			s.Workspaces[token] = append(s.Workspaces[token], folder)
			return
		}
	}
	number, shared := strings.CutPrefix(folder, sharedPrefix)
	id, err := strconv.ParseInt(number, 10, 64)
	switch {
	case err != nil:
	case shared:
		s.Datasets = append(s.Datasets, model.DatasetID(id))
	default:
		s.Files = append(s.Files, model.FileID(id))
	}
}

// SweepWorkspaces removes folders of attempts that a Survey has found, and counts the outputs in them that it keeps.
// It tells links from outputs by the copies that were found too, so those must not have been removed yet.
func (a *Area) SweepWorkspaces(folders []string, copies []*Copy) (kept int, err error) {
	isCopy := make(map[uint64]bool, len(copies))
	for _, c := range copies {
		isCopy[c.sealedInode().number] = true
	}
	for _, folder := range folders {
		if strings.HasPrefix(folder, scratchPrefix) {
			if err := removeAll(a.staging(), folder); err != nil {
				return kept, err
			}
			continue
		}
		var links []string
		a.walk(folder, func(name string, _ fs.DirEntry) {
			if info, err := os.Stat(a.absolute(name)); err == nil && (isCopy[inodeOf(info).number] || isPipe(info)) {
				links = append(links, strings.TrimPrefix(name, folder+"/"))
			}
		})
		moved, err := a.clearTree(folder, links)
		kept += moved
		if err != nil {
			return kept, err
		}
	}
	return kept, nil
}
