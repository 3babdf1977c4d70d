package policy

import (
	"fmt"
	"time"
)

type mockTape struct {
	offline bool
	lapses  int // how many more times it goes back to tape just after a recall
	request *mockRequest
}

type mockRequest struct{ pending bool }

// addTape gives some worlds a host with tape, which the site has to discover.
func (w *world) addTape() {
	if !w.oneIn(3) {
		return
	}
	w.tapeHost = pick(w, w.files...).URLs[0].Origin()
	onlineOneIn := pick(w, 2, 5, 1000)
	for _, f := range w.files {
		if f.URLs[0].Origin() == w.tapeHost {
			f.tape = mockTape{offline: !w.oneIn(onlineOneIn), lapses: pick(w, 0, 0, 0, 0, 1)}
		}
	}
}

func (w *world) refuseOffline(f *mockFile) {
	w.log("file %d is offline", f.ID)
	f.copy.fetching = false
	if !w.oneIn(3) { // A file that has mirrors says nothing of the others.
		w.site.HasTape(w.tapeHost)
	}
	w.site.Offline(f.ID)
}

func (w *world) carryOutOnTape(d Decision, f *mockFile) {
	w.require(f.URLs[0].Origin() == w.tapeHost, "file %d is not on a host with tape", f.ID)
	switch d.Action {
	case Locate:
		w.later(network, func() {
			w.log("file %d is located, offline: %t", f.ID, f.tape.offline)
			w.site.Located(f.ID, !f.tape.offline)
		})
	case Recall:
		w.require(f.tape.request == nil, "file %d is recalled twice at once", f.ID)
		request := &mockRequest{pending: true}
		f.tape.request = request
		w.later(tapeDrive, func() { w.endRecall(f, request) })
	default:
		w.require(f.tape.request != nil, "file %d is released, and was not recalled", f.ID)
		f.tape.request = nil
	}
}

func (w *world) endRecall(f *mockFile, request *mockRequest) {
	switch {
	case f.tape.request != request:
	case f.missing:
		w.log("file %d cannot be recalled", f.ID)
		f.tape.request = nil
		w.site.RecallFailed(f.ID, "missing")
	default:
		w.log("file %d is recalled", f.ID)
		request.pending = false
		f.tape.offline = f.tape.lapses > 0
		f.tape.lapses--
		w.site.Recalled(f.ID, time.Duration(w.IntN(5000))*time.Millisecond)
	}
}

// auditWindow works out afresh what a job's window holds.
func (s *Site) auditWindow(j *job) error {
	var tasks, files, waiting int
	for _, t := range s.tasks {
		if t.job == j && t.tape.inWindow {
			tasks++
			files += t.memoryCost()
		}
		if t.job == j && t.phase == onTape {
			waiting++
		}
	}
	if w := &j.window; tasks != w.tasks || files != w.files || waiting != w.waiting() {
		return fmt.Errorf("job %d counts %d tasks, %d files and %d waiting in its window, and has %d, %d and %d",
			j.ID, w.tasks, w.files, w.waiting(), tasks, files, waiting)
	}
	return nil
}
