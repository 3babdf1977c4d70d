package policy

import (
	"container/list"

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
	account       *account
	tuned, pinned model.Limits
	users         []*jobDataset
	retained      bool
	waiting       model.Bytes // staged, for admitted tasks that have not started
	// Spare files are staged, and wanted later, but claimed by no admitted
	// task. Anyone may evict them, from the back.
	spares list.List

	sizeSum model.Bytes
	sized   int64
}

// A jobDataset is one job's use of one dataset.
type jobDataset struct {
	job     *job
	dataset *dataset
	claimed model.Bytes
	filling bool
	reached int64 // the furthest position among the files of the job's tasks so far
}

// AddDataset introduces a dataset, ahead of any job on it.
func (s *Site) AddDataset(spec Dataset) {
	d := &dataset{Dataset: spec, account: s.account(spec.Account)}
	s.datasetByID[d.ID] = d
	s.datasets = append(s.datasets, d)
}

// RemoveDataset forgets a dataset that no job uses.
func (s *Site) RemoveDataset(id model.DatasetID) {
	s.Retain(id, false)
	s.datasets = without(s.datasets, s.dataset(id))
	delete(s.datasetByID, id)
}

// Retain keeps a dataset's staged files even when no job wants them, until their space is needed.
func (s *Site) Retain(id model.DatasetID, retained bool) {
	d := s.dataset(id)
	d.retained = retained
	s.dropUnwanted(d)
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
	if d.sized == 1024 { // halving both makes the mean follow the files near the front
		d.sizeSum /= 2
		d.sized /= 2
	}
}

func (d *dataset) meanSize() model.Bytes { return d.sizeSum / model.Bytes(max(1, d.sized)) }
