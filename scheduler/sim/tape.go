package sim

import (
	"math/rand/v2"

	"github.com/sluice/sluice/model"
)

// tapeDraws returns numbers that depend only on the seed and the file, and are not those of its size.
func (s *simulation) tapeDraws(f *model.File) (isOnline bool, recallSeconds float64) {
	d := s.datasets[f.Dataset]
	random := rand.New(rand.NewPCG(^s.Seed, uint64(f.ID)))
	isOnline = d.Recall == 0 || random.Float64() < d.Online
	return isOnline, d.Recall.Std().Seconds() * (0.5 + random.Float64())
}

func (s *simulation) locate(f *model.File) {
	isOnline, _ := s.tapeDraws(f)
	host := s.Hosts[s.hostIndex(s.datasets[f.Dataset].Host)]
	s.after(host.Latency.Std().Seconds(), func() { s.policy.Located(f.ID, isOnline) })
}

// recall takes from half to one and a half times the mean, however many recalls are under way.
func (s *simulation) recall(f *model.File) {
	_, seconds := s.tapeDraws(f)
	s.recalls[f.ID] = true
	s.peakRecalls = max(s.peakRecalls, len(s.recalls))
	s.after(seconds, func() {
		if s.recalls[f.ID] {
			s.datasets[f.Dataset].recalled++
			s.policy.Recalled(f.ID, duration(seconds))
		}
	})
}
