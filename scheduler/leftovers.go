package scheduler

import (
	"slices"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// leftovers are what an earlier process has left, and nothing has yet taken or deleted. The zero value is none.
type leftovers struct {
	recovery   *recovery
	attempts   map[model.JobID][]resumedAttempt
	copies     map[model.DatasetID][]recoveredCopy
	allCopies  []*cleanup.Copy     // whether or not they have been taken
	workspaces map[string][]string // the folders of each attempt, by its token
	retained   []model.Dataset     // the hidden datasets of trials
	staleRows  []model.FileID      // rows in the journal that have no copy
}

// release lets the next request have the leftovers.
func (l *leftovers) release() {
	if l.recovery != nil {
		<-l.recovery.turn
	}
}

// takeFor removes from the leftovers what the runs can use, and returns the copies for each.
func (l *leftovers) takeFor(runs []*jobRun) [][]recoveredCopy {
	filesInUse := map[model.FileID]bool{}
	for _, r := range runs {
		if r.prepareErr != nil {
			continue
		}
		for _, a := range r.resumed {
			delete(l.workspaces, a.token)
			for _, f := range r.shared.allFilesOf(a.task) {
				filesInUse[f.ID] = true
			}
		}
	}

	taken := make([][]recoveredCopy, len(runs))
	for i, r := range runs {
		if r.prepareErr != nil {
			continue
		}
		for _, d := range r.allDatasets() {
			taken[i] = append(taken[i], l.takeCopiesOf(d.ID, filesInUse)...)
		}
	}
	return taken
}

func (l *leftovers) takeCopiesOf(id model.DatasetID, inUse map[model.FileID]bool) (taken []recoveredCopy) {
	if len(l.copies[id]) == 0 {
		return nil
	}
	var useless []recoveredCopy
	for _, c := range l.copies[id] {
		switch {
		case inUse[c.file.ID]:
			c.progress = transfer.Progress{} // without a stamp, it is fetched again before any other use
			taken = append(taken, c)
		case c.stamp != "" || len(c.progress.Parts) > 0:
			taken = append(taken, c)
		default:
			useless = append(useless, c)
		}
	}
	l.copies[id] = useless
	return taken
}

func (l *leftovers) takeWholeCopiesOf(id model.DatasetID) (taken []recoveredCopy) {
	l.copies[id] = slices.DeleteFunc(l.copies[id], func(c recoveredCopy) bool {
		if c.stamp != "" {
			taken = append(taken, c)
		}
		return c.stamp != ""
	})
	return taken
}

// sweep deletes all that is left, and returns the rows that the journal should forget.
func (l *leftovers) sweep() (staleRows []model.FileID, err error) {
	if l.recovery == nil {
		return nil, nil
	}
	clear(l.attempts) // those that a run has not taken over are given up
	if err := l.sweepWorkspaces(); err != nil {
		return nil, err
	}
	for id := range l.copies {
		if err := l.deleteCopiesOf(id); err != nil {
			return nil, err
		}
	}
	staleRows = l.staleRows
	*l = leftovers{recovery: l.recovery}
	l.recovery.swept.Store(true)
	return staleRows, nil
}

// deleteCopiesOf fails if a copy stays, since that would take space that nobody counts.
func (l *leftovers) deleteCopiesOf(id model.DatasetID) error {
	if len(l.copies[id]) == 0 {
		return nil
	}
	if err := l.sweepWorkspaces(); err != nil {
		return err
	}
	kept := 0
	for _, c := range l.copies[id] {
		n, err := removeCopy(c.Copy, 0, l.recovery.log)
		if err != nil {
			return err
		}
		kept += n
		if c.inJournal {
			l.staleRows = append(l.staleRows, c.file.ID)
		}
	}
	delete(l.copies, id)
	l.reportKept(kept)
	return nil
}

// sweepWorkspaces removes the folders of attempts that are over. It comes before any copy is deleted.
func (l *leftovers) sweepWorkspaces() error {
	running := map[string]bool{}
	for _, attempts := range l.attempts {
		for _, a := range attempts {
			running[a.token] = true
		}
	}
	var folders []string
	for token := range l.workspaces {
		if !running[token] {
			folders = append(folders, l.workspaces[token]...)
			delete(l.workspaces, token)
		}
	}
	if len(folders) == 0 {
		return nil
	}
	kept, err := l.recovery.area.SweepWorkspaces(folders, l.allCopies)
	l.reportKept(kept)
	return err
}

func (l *leftovers) reportKept(files int) {
	if files > 0 {
		to := l.recovery.area.Kept()
		l.recovery.log.Warn("moved what earlier tasks had left beside their inputs", "files", files, "to", to)
	}
}
