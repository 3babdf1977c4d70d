package sluice

import (
	"context"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// maxBlindLookups is how many of a server's files a dry run locates while nothing shows that it has tape.
const maxBlindLookups = 1000

// A tapeSurvey counts the files of a Plan that are on tape. It recalls none.
type tapeSurvey struct {
	client *transfer.Client
	plan   *Plan
	// pending has the files to be located, by origin.
	pending map[string][]surveyedFile
	// blindLookups counts, by origin, the files that were located with no sign of tape.
	blindLookups map[string]int
	firstEpoch   int
}

type surveyedFile struct {
	model.File
	task int64
}

func newTapeSurvey(client *transfer.Client, plan *Plan) *tapeSurvey {
	return &tapeSurvey{
		client: client, plan: plan, firstEpoch: -1,
		pending: map[string][]surveyedFile{}, blindLookups: map[string]int{},
	}
}

// add leaves out files that have mirrors, since any of those may have them online, and files that an earlier epoch has had.
func (s *tapeSurvey) add(task model.Task, files []model.File) {
	if s.firstEpoch < 0 {
		s.firstEpoch = task.Epoch
	}
	for _, f := range files {
		origin := f.URLs[0].Origin()
		if _, known := s.blindLookups[origin]; !known && len(s.blindLookups) < serversTried {
			s.blindLookups[origin] = 0
		}
		lookups, tried := s.blindLookups[origin]
		if tried && lookups < maxBlindLookups && len(f.URLs) == 1 && task.Epoch == s.firstEpoch {
			s.pending[origin] = append(s.pending[origin], surveyedFile{File: f, task: task.Number})
		}
	}
}

// locate asks about the files that have been added since it was last called.
func (s *tapeSurvey) locate(ctx context.Context) {
	wouldFail := map[int64]bool{}
	for origin, files := range s.pending {
		tape, err := s.client.Tape(ctx, files[0].URLs[0])
		switch {
		case err != nil || tape.Presence == remote.TapeAbsent:
			// It is not asked again. If it cannot be reached, Plan.Unreachable says so.
			s.blindLookups[origin] = maxBlindLookups
			continue
		case tape.Presence == remote.TapeFound:
		case tape.ShownInListings && files[0].Listed:
			continue
		default:
			s.blindLookups[origin] += len(files)
		}
		urls := make([]model.URL, len(files))
		for i, f := range files {
			urls[i] = f.URLs[0]
		}
		for i, state := range s.client.Locate(ctx, urls) {
			if state.Locality != remote.OnTape {
				continue
			}
			s.blindLookups[origin] = 0
			file := []model.File{files[i].File}
			s.plan.OnTape.add(file)
			if tape.NeedsConsent {
				s.plan.NeedRestore.add(file)
				wouldFail[files[i].task] = true
			}
		}
	}
	s.plan.WouldFail += int64(len(wouldFail))
	clear(s.pending)
}
