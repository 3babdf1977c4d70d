package access

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/model"
)

// AdmitJob returns the job to run for an account's request, or says why it may not run.
// If template is not empty, the job's work comes from the site's template of that name.
func (r *Rules) AdmitJob(account string, job model.JobSpec, template string) (model.JobSpec, error) {
	if limit := r.For(account).MaxWeight; account != "" && job.Weight > limit {
		return job, denyField("weight", "this account's jobs may weigh at most %d; an admin can raise `max_weight`", limit)
	}
	if err := r.checkDeliveries(account, job); err != nil {
		return job, err
	}
	if template != "" {
		return r.applyTemplate(account, job, template)
	}
	if account == "" {
		return job, nil
	}
	if job.RunsCommand() {
		return r.admitCommand(account, job)
	}
	if extra := keysBeyond(job, slices.Concat(authorJobKeys, authorLeaseKeys)); len(extra) > 0 {
		return job, denyField(extra[0], "only an admin may set %s: ask for `lease`, or name a `template`; the site has %q",
			quoteKeys(extra), r.TemplateNamesFor(account))
	}
	return job, checkSpecLocations(r, account, job)
}

func (r *Rules) applyTemplate(account string, job model.JobSpec, name string) (model.JobSpec, error) {
	template, exists := r.Templates[name]
	if !exists || !template.IsFor(account) {
		return job, model.FieldErrorf("template", "there is no template %q; the site has %q", name, r.TemplateNamesFor(account))
	}
	if extra := keysBeyond(job, authorJobKeys); len(extra) > 0 {
		return job, denyField(extra[0], "a template runs as it is: leave out %s", quoteKeys(extra))
	}
	job, err := r.placeInFolder(account, job)
	if err != nil {
		return job, err
	}
	return template.Apply(job)
}

// TemplateNames returns the names of the site's templates in alphabetical order.
func (r *Rules) TemplateNames() []string { return slices.Sorted(maps.Keys(r.Templates)) }
