package web

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerSite() {
	register(s, s.getSite, operation{
		id: "getSite", route: "GET /site", roles: readers,
		summary: "Show the site with its datasets, jobs and hosts",
	})
	register(s, s.getCaller, operation{
		id: "getCaller", route: "GET /me", roles: everyone,
		summary: "Say what the token stands for",
	})
}

// canSee says whether a key may read what an account owns. Names, causes and
// logs all tell of the data, so an author sees only those of their own account.
func canSee(key auth.Key, owner string) bool { return key.Role != api.Author || key.Account == owner }

// visibleStatus returns the status of the site, without what the key may not see.
func (s *server) visibleStatus(key auth.Key) model.SiteStatus {
	site := s.engine.Status()
	site.Jobs = slices.DeleteFunc(site.Jobs, func(j model.JobStatus) bool { return !canSee(key, j.Owner) })
	site.Nodes = slices.DeleteFunc(site.Nodes, func(n model.NodeStatus) bool { return !canSee(key, n.Owner) })
	site.Hosts = slices.DeleteFunc(site.Hosts, func(h model.HostStatus) bool { return !canSee(key, h.Owner) })
	site.Datasets = slices.DeleteFunc(site.Datasets, func(d model.DatasetStatus) bool {
		return !s.canSeeDataset(key, d.Owner, d.Name)
	})
	for i, job := range site.Jobs {
		site.Jobs[i] = s.withShownNames(key, job)
	}
	for i, n := range site.Nodes {
		site.Nodes[i].Job = s.shownName(key, jobName, n.Job)
	}
	for i, d := range site.Datasets {
		site.Datasets[i].Name = s.shownName(key, datasetName, d.Name)
	}
	return site
}

func (s *server) getSite(_ context.Context, key auth.Key, _ *empty) (*reply[api.Site], error) {
	site := s.visibleStatus(key)
	return replyWith(api.Site{SiteStatus: site, Bottleneck: bottleneckFor(key, site), Health: site.Health()}, nil)
}

// bottleneckFor keeps a site from being called idle by an author who cannot see the jobs that it runs.
func bottleneckFor(key auth.Key, visible model.SiteStatus) string {
	isAtWork := func(j model.JobStatus) bool { return j.State == model.JobRunning || j.Running > 0 }
	if key.Role == api.Author && visible.BusySlots > 0 && !visible.Draining && !slices.ContainsFunc(visible.Jobs, isAtWork) {
		return fmt.Sprintf("None of your jobs is running. Others are using %d of %d slots.", visible.BusySlots, visible.Slots)
	}
	return visible.Bottleneck()
}

func (s *server) getCaller(_ context.Context, key auth.Key, _ *empty) (*reply[api.Caller], error) {
	rules := s.rules.Get()
	caller := api.Caller{Grant: s.shownGrant(key, key.Grant), Templates: describeTemplates(rules, key.Owner()), Fixed: s.singleRun}
	caller.Keys = rules.AllowedKeys(key.Owner())
	if key.Role == api.Author {
		caller.Quota = rules.Limits(key.Account, s.engine.Budget()).Quota
	}
	return replyWith(caller, nil)
}

func describeTemplates(rules *access.Rules, account string) []api.Template {
	templates := []api.Template{}
	for _, name := range rules.TemplateNamesFor(account) {
		t := rules.Templates[name]
		parameters := []api.Parameter{}
		for _, name := range t.ParameterNames() {
			p := t.Parameters[name]
			parameters = append(parameters, api.Parameter{Name: name, Pattern: p.Pattern.String(), Default: p.Default})
		}
		templates = append(templates, api.Template{Name: name, Description: t.Description, Parameters: parameters})
	}
	return templates
}

// checkAcceptsWork refuses new datasets and jobs where they would not be seen through.
func (s *server) checkAcceptsWork() error {
	if s.singleRun {
		return access.Denyf("this is a `sluice run`, which ends with its one job: submit to a `sluice serve`")
	}
	return nil
}
