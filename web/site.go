package web

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addSite() {
	register(s, operation{id: "getSite", route: "GET /site", summary: "Show the site with its datasets, jobs and hosts", roles: readers}, s.getSite)
}

// sees says whether a key may read what an account owns. Names, causes and
// logs all tell of the data, so an author sees no other's.
func sees(key access.Key, owner string) bool { return key.Role != api.Author || key.Account == owner }

// status is the site as far as a key may see it.
func (s *Server) status(key access.Key) model.SiteStatus {
	site := s.Engine.Status()
	site.Jobs = slices.DeleteFunc(site.Jobs, func(j model.JobStatus) bool { return !sees(key, j.Owner) })
	site.Hosts = slices.DeleteFunc(site.Hosts, func(h model.HostStatus) bool { return !sees(key, h.Owner) })
	site.Datasets = slices.DeleteFunc(site.Datasets, func(d model.DatasetStatus) bool { return !s.seesDataset(key, d.Name, d.Owner) })
	return site
}

func (s *Server) getSite(_ context.Context, key access.Key, _ *nothing) (*reply[api.Site], error) {
	site := s.status(key)
	return answer(api.Site{SiteStatus: site, Bottleneck: site.Bottleneck()}, nil)
}

// checkOpen refuses new work where it would not be seen through.
func (s *Server) checkOpen() error {
	if s.Fixed {
		return access.Denyf("this is a `sluice run`, which ends with its one job: submit to a `sluice serve`")
	}
	return nil
}
