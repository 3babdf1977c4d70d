package dashboard

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func nodes(r *request) table[model.NodeStatus] {
	return newTable(r, byTrouble(require[api.Site](r, "/site").Nodes), func(n model.NodeStatus) string {
		return n.Name + " " + n.Job + " " + n.Owner
	})
}

// A nodeList is the first of some nodes.
type nodeList struct {
	Shown []model.NodeStatus
	Total int
	// Job is the one that they all work for, if there is one.
	Job string
}

func firstNodes(all []model.NodeStatus, job string) nodeList {
	return nodeList{head(byTrouble(all), rowsInOverview), len(all), job}
}

// byTrouble puts the nodes that are in trouble first.
func byTrouble(all []model.NodeStatus) []model.NodeStatus {
	rank := func(n model.NodeStatus) int {
		if n.Trouble != "" {
			return 0
		}
		return 1
	}
	slices.SortFunc(all, func(a, b model.NodeStatus) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return all
}
