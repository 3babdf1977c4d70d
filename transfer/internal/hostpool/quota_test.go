package hostpool

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A meteredServer takes so many requests in each period.
type meteredServer struct {
	size, used int
	period     time.Duration
	resetAt    time.Time
}

func (s *meteredServer) serve(now time.Time) remote.RateLimit {
	if !now.Before(s.resetAt) {
		s.used = 0
		s.resetAt = now.Add(s.period)
	}
	s.used++
	return remote.RateLimit{Remaining: s.size - s.used, Reset: s.resetAt.Sub(now)}
}

func TestAQuotaIsUsedAndNeverPassedThoughAnswersOvertakeEachOther(t *testing.T) {
	const periods, streams = 5, 8
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		server := meteredServer{size: streams + random.IntN(100), period: time.Minute}
		now := time.Unix(0, 0)
		end := now.Add(periods * server.period)
		var q quota
		served := 0
		for ; now.Before(end); now = now.Add(100 * time.Millisecond) {
			var answers []remote.RateLimit
			for range 1 + random.IntN(streams) {
				if !q.spent(now) {
					q.take(now)
					answers = append(answers, server.serve(now))
				}
			}
			if server.used > server.size {
				t.Fatalf("seed %d: the server allows %d requests, and got %d", seed, server.size, server.used)
			}
			for i, which := range random.Perm(len(answers)) {
				q.report(answers[which], len(answers)-1-i, now)
			}
			served += len(answers)
		}
		if served < periods*(server.size-streams) {
			t.Errorf("seed %d: only %d of %d requests were made", seed, served, periods*server.size)
		}
	}
}
