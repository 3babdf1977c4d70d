package transfer_test

import (
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// as returns the same pool as another account uses it.
func (s *site) as(account string) *site {
	other := &site{Pool: s.Pool, t: s.t, client: s.Client(account)}
	other.client.SetDemand(streams.Demand{Short: 1, Idle: 1})
	return other
}

func TestAccountsShareTheRateHoweverManyStreamsEachHas(t *testing.T) {
	for _, c := range []struct {
		name     string
		siteRate model.Rate
		bobRate  model.Rate
		bobShare int
		want     time.Duration // for Bob's 3 MB
	}{
		{name: "equal shares", siteRate: 1e6, want: 6 * time.Second},
		{name: "three to one", siteRate: 1e6, bobShare: 3, want: 4 * time.Second},
		{name: "a cap within the site's", siteRate: 1e6, bobRate: 300e3, want: 10 * time.Second},
		{name: "a cap alone", bobRate: 300e3, want: 10 * time.Second},
	} {
		t.Run(c.name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				content := noise(1e6, 1)
				hosts := network{"a": {content: content}, "b": {content: content}, "c": {content: content}}
				s := newSite(t, hosts, transfer.Config{})
				s.SetMaxRate(c.siteRate)
				s.SetAccountRate("bob", c.bobRate, c.bobShare)
				var anns sync.WaitGroup
				for _, root := range []string{"ftp://a", "ftp://b", "ftp://c"} {
					anns.Go(func() {
						if took := s.as("ann").mustGet(filesOn(4, 1e6, root), content); c.siteRate == 0 && took > time.Second {
							t.Errorf("Bob's cap held Ann up for %v", took)
						}
					})
				}
				took := s.as("bob").mustGet(filesOn(3, 1e6, "ftp://a"), content)
				if (took - c.want).Abs() > c.want/10 {
					t.Errorf("Bob's files took %v, want %v", took, c.want)
				}
				anns.Wait()
			})
		})
	}
}
