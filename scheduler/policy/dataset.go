package policy

import (
	"container/list"
	"slices"

	"github.com/sluice/sluice/model"
)

// A Dataset is what the policy must know of one.
type Dataset struct {
	ID      model.DatasetID
	Account string
	// Resident files are needed by every task, so no limit applies to them
	// and they stay until their job ends.
	Resident bool
}

type dataset struct {
	Dataset
	space
	account       *space
	tuned, pinned model.Limits
	feeds         []*feed
	waiting       model.Bytes
	// Spare files are staged, and wanted later, but claimed by no admitted
	// task. Anyone may evict them, from the back.
	spares list.List

	sizeSum model.Bytes
	sized   int64
}

// A feed is one job's use of one dataset.
type feed struct {
	job     *job
	dataset *dataset
	claimed model.Bytes
	filling bool
	reached int64 // the furthest position among the files of the job's tasks so far
}

// AddDataset introduces a dataset, ahead of any job on it.
func (s *Site) AddDataset(d Dataset) {
	s.datasetByID[d.ID] = &dataset{Dataset: d, account: s.account(d.Account)}
	s.datasets = append(s.datasets, s.dataset(d.ID))
}

// RemoveDataset forgets a dataset that no job uses.
func (s *Site) RemoveDataset(id model.DatasetID) {
	d := s.dataset(id)
	s.dropUnwanted(d)
	delete(s.datasetByID, id)
	s.datasets = slices.DeleteFunc(s.datasets, func(other *dataset) bool { return other == d })
}

// Tune sets the limits that apply where none is pinned.
func (s *Site) Tune(id model.DatasetID, limits model.Limits) { s.dataset(id).tuned = limits }

// Pin fixes each limit that is not zero, and frees the other.
func (s *Site) Pin(id model.DatasetID, limits model.Limits) { s.dataset(id).pinned = limits }

func (s *Site) dataset(id model.DatasetID) *dataset { return s.datasetByID[id] }

func (d *dataset) limits() model.Limits { return d.tuned.Under(d.pinned) }

// cold says that too little is known yet to count stock in bytes.
func (d *dataset) cold() bool { return d.limits().Lower == 0 || d.sized == 0 }

func (d *dataset) noteSize(size model.Bytes) {
	d.sizeSum += size
	d.sized++
	if d.sized == 1024 { // so that the mean follows the files near the front
		d.sizeSum, d.sized = d.sizeSum/2, d.sized/2
	}
}

func (d *dataset) meanSize() model.Bytes { return d.sizeSum / model.Bytes(max(1, d.sized)) }
