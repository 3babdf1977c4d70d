package policy

import "github.com/sluice/sluice/model"

// TakeBack forgets a task, so that it can run somewhere else. One that has started, or that the site does not know, is left alone.
func (s *Site) TakeBack(id model.TaskID) {
	t := s.tasks[id]
	if t == nil || t.phase > ready {
		return
	}
	j := t.job
	for h, wait := range j.parking.waits {
		if _, parkedHere := wait.parked.find(t); parkedHere {
			wait.parked.remove(t)
			j.parking.tasks--
			s.endWaitIfOver(j, h)
		}
	}
	s.forget(t)
}
