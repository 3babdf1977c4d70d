package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// Each account has names of its own, and the engine knows a dataset or job by its model.FullName.
// A caller may write the short name wherever that is clear, and replies give names in the same way.
// So any name in a reply, sent back by the same caller, finds the same thing.

// A nameKind says what a name is of.
type nameKind string

const (
	jobName     nameKind = "job"
	datasetName nameKind = "dataset"
)

// nameKindOf says what the {name} in an operation's path is of.
func nameKindOf(path string) nameKind {
	if strings.HasPrefix(path, "/datasets/") {
		return datasetName
	}
	return jobName
}

// A namedInput is the input of an operation whose path has a name. Any that embeds NameParam is one.
type namedInput interface{ nameParam() *NameParam }

func (p *NameParam) nameParam() *NameParam { return p }

// fullName finds what a caller means by a name: its own account's, or else the site's, or else the
// only one that it may see. What it may not see is not found, exactly as if it did not exist.
func (s *server) fullName(key auth.Key, kind nameKind, name string) (string, error) {
	if key.Role == api.Worker {
		if kind != jobName || name != key.Job && name != model.ShortName(key.Job) {
			return "", errOtherJob(key)
		}
		return key.Job, nil
	}
	written, short := model.SplitName(name)
	owners := s.visibleOwners(key, kind, short)
	preferred := []string{key.Owner(), ""}
	if short != name {
		preferred = []string{accountNamed(written)}
	}
	for _, owner := range preferred {
		if slices.Contains(owners, owner) {
			return model.FullName(owner, short), nil
		}
	}
	switch {
	case short != name || len(owners) == 0:
		return "", model.Mark(model.ErrNotFound, fmt.Errorf("there is no %s %q", kind, name))
	case len(owners) > 1:
		return "", model.Mark(model.ErrConflict, fmt.Errorf("%d accounts have a %s %q: name one, as in %s",
			len(owners), kind, short, model.FullName(slices.Min(owners), short)))
	}
	return model.FullName(owners[0], short), nil
}

func errOtherJob(key auth.Key) error {
	return access.Denyf("this token is good only for the job %q that it was made for", model.ShortName(key.Job))
}

// accountNamed returns the account that a caller has written, which is empty for the site's own.
func accountNamed(written string) string {
	if written == model.SiteAccount {
		return ""
	}
	return written
}

// visibleOwners returns the accounts that have something with a short name, as far as the key may know.
func (s *server) visibleOwners(key auth.Key, kind nameKind, short string) []string {
	if kind == jobName {
		return slices.DeleteFunc(s.engine.Jobs().Owners(short), func(owner string) bool { return !canSee(key, owner) })
	}
	return slices.DeleteFunc(s.engine.Datasets().Owners(short), func(owner string) bool {
		return !canSee(key, owner) && !s.rules.Get().Shares(key.Account, owner, short)
	})
}

// shownName undoes fullName. It gives the short name, unless that would mean something else to the caller.
func (s *server) shownName(key auth.Key, kind nameKind, full string) string {
	owner, short := model.SplitName(full)
	if owner == key.Owner() || key.Role == api.Worker {
		return short
	}
	if meant, err := s.fullName(key, kind, short); meant == full || errors.Is(err, model.ErrNotFound) {
		return short
	}
	return model.FullName(cmp.Or(owner, model.SiteAccount), short)
}

// withShownNames returns the status of a job with its names as the caller would write them.
func (s *server) withShownNames(key auth.Key, job model.JobStatus) model.JobStatus {
	job.Name = s.shownName(key, jobName, job.Name)
	job.Datasets = slices.Clone(job.Datasets)
	for i, name := range job.Datasets {
		job.Datasets[i] = s.shownName(key, datasetName, name)
	}
	return job
}

// shownGrant returns a grant with the name of its job, if it has one, as the caller would write it.
func (s *server) shownGrant(key auth.Key, grant api.Grant) api.Grant {
	if grant.Job != "" {
		grant.Job = s.shownName(key, jobName, grant.Job)
	}
	return grant
}
