package dashboard

import (
	"slices"

	"github.com/sluice/sluice/web/api"
)

// submit returns the datasets that the visitor could give a job.
func submit(v *visit) (names []string) {
	for _, d := range need[api.Site](v, "/site").Datasets {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return names
}
