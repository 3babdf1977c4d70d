package access

import (
	"slices"

	"github.com/sluice/sluice/web/api"
)

// AllowedKeys lists the keys that CheckDataset and AdmitJob let an account set.
func (r *Rules) AllowedKeys(account string) api.AllowedKeys {
	keys := api.AllowedKeys{Job: map[api.Work][]string{api.TemplateWork: authorJobKeys}}
	if account == "" {
		for _, work := range []api.Work{api.LeaseWork, api.CommandWork, api.PipelineWork} {
			keys.Job[work] = []string{}
		}
		return keys
	}
	keys.Dataset = authorDatasetKeys
	keys.Job[api.LeaseWork] = slices.Concat(authorJobKeys, authorLeaseKeys)
	if r.CheckCommands(account) == nil {
		keys.Job[api.CommandWork] = slices.Concat(authorJobKeys, authorCommandKeys)
	}
	return keys
}
