package dashboard

import (
	"slices"

	"github.com/sluice/sluice/web/api"
)

// datasetNames returns the datasets that the visitor could give a job.
func datasetNames(r *request) (names []string) {
	for _, d := range require[api.Site](r, "/site").Datasets {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return names
}
