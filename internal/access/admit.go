package access

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/web/api"
)

// Locations returns every URL or path that a dataset names.
func Locations(d model.DatasetSpec) []string {
	return slices.DeleteFunc(slices.Concat(d.Sources, d.Lists, []string{d.Base, d.Checksums}), func(s string) bool { return s == "" })
}

func parse(location string) (*url.URL, error) {
	located, err := catalog.Locate(location, "")
	if err != nil {
		return nil, err
	}
	u, err := located.Parse()
	if err == nil && !protocols.Known(u.Scheme) {
		err = fmt.Errorf("%s is not a known protocol: use one of %s", u.Scheme, strings.Join(protocols.Schemes(), ", "))
	}
	return u, model.Mark(model.ErrInvalid, err)
}

// CheckLocations refuses at once what is sure to be refused on connecting,
// which is where lists, names and redirects are judged.
func (r *Rules) CheckLocations(account string, locations ...string) error {
	allowance := r.For(account)
	for _, location := range locations {
		u, err := parse(location)
		if err == nil && account != "" {
			err = allowance.checkURL(u)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Allowance) checkURL(u *url.URL) error {
	switch u.Scheme {
	case "file":
		return a.checkPath(u.Path)
	case "s3": // its host is a bucket
		return nil
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		if err := a.checkAddress(u.Hostname(), address); err != nil {
			return err
		}
	}
	return a.checkHost(u.Hostname())
}

// Shares says whether the admin has listed a dataset for an account. CheckUse has the last word.
func (r *Rules) Shares(account, dataset string) bool {
	return matchAny(r.Authors.Datasets, dataset) || matchAny(r.Accounts[account].Datasets, dataset)
}

// CheckUse says whether an account's jobs may read a dataset.
func (r *Rules) CheckUse(account string, d model.Dataset) error {
	if account == "" || account == d.Owner {
		return nil
	}
	if !r.Shares(account, d.Name) {
		return Denyf("dataset %q is not %s's; an admin can share it under `datasets`", d.Name, account)
	}
	for _, c := range r.Credentials {
		if c.serves(d.Owner) && !c.serves(account) && mayReach(d.DatasetSpec, c.Origin) {
			return Denyf("dataset %q may be fetched with %v, which %s may not use; an admin can add %[3]s to its `accounts`", d.Name, c.Credential, account)
		}
	}
	return nil
}

// mayReach errs towards yes: a list, or an append, can name any server.
func mayReach(d model.DatasetSpec, origin string) bool {
	bound, err := url.Parse(origin)
	return err != nil || len(d.Lists) > 0 || len(d.Sources) == 0 || slices.ContainsFunc(Locations(d), func(location string) bool {
		u, err := parse(location)
		return err != nil || remote.Origin(u) == remote.Origin(bound)
	})
}

// Job returns what is to run for an account's request, or says why nothing may.
func (r *Rules) Job(account string, request api.JobRequest) (model.JobSpec, error) {
	job := request.JobSpec
	if most := r.For(account).MaxWeight; account != "" && job.Weight > most {
		return job, Denyf("this account's jobs may weigh at most %d; an admin can raise `max_weight`", most)
	}
	if request.Template != "" {
		return r.fromTemplate(account, request)
	}
	if account == "" {
		return job, nil
	}
	leasing := choices(job)
	leasing.Lease, leasing.With = true, job.With
	if extra := beyond(job, leasing); extra != "" {
		return job, Denyf("only an admin may set %s: ask for `lease`, or name a `template`; the site has %q", extra, r.templateNames())
	}
	return job, r.CheckLocations(account, slices.Collect(maps.Values(job.With))...)
}

func (r *Rules) fromTemplate(account string, request api.JobRequest) (model.JobSpec, error) {
	job := request.JobSpec
	template, listed := r.Templates[request.Template]
	if !listed {
		return job, model.Invalidf("there is no template %q; the site has %q", request.Template, r.templateNames())
	}
	if extra := beyond(job, choices(job)); extra != "" {
		return job, Denyf("a template runs as it is: leave out %s", extra)
	}
	if !filepath.IsLocal(job.Name) || strings.ContainsAny(job.Name, `/\`) || job.Name == "." {
		return job, model.Invalidf("%q cannot name the job's folder: use letters, digits and dashes", job.Name)
	}
	if account == "" {
		account = "_site" // no account's name starts so
	}
	job.WorkDir = filepath.Join(string(r.Outputs), account, job.Name)
	return template.apply(job)
}

func (r *Rules) templateNames() []string { return slices.Sorted(maps.Keys(r.Templates)) }

// choices keeps what anyone may choose about a job. It copies field by field,
// so that one which is added later starts out forbidden.
func choices(j model.JobSpec) model.JobSpec {
	return model.JobSpec{
		Name: j.Name, Datasets: j.Datasets, Grouping: j.Grouping, Parameters: j.Parameters, Slots: j.Slots, Weight: j.Weight,
		Scratch: j.Scratch, Retries: j.Retries, Timeout: j.Timeout, KeepGoing: j.KeepGoing, Paused: j.Paused,
	}
}

// beyond names the fields that job sets and allowed does not.
func beyond(job, allowed model.JobSpec) string {
	permitted := fields(allowed)
	return strings.Join(slices.DeleteFunc(fields(job), func(name string) bool { return slices.Contains(permitted, name) }), ", ")
}

func fields(job model.JobSpec) (names []string) {
	var set map[string]json.RawMessage
	text, _ := json.Marshal(job) // a JobSpec is plain data
	_ = json.Unmarshal(text, &set)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		names = append(names, "`"+name+"`")
	}
	return names
}
