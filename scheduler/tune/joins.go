package tune

import "github.com/sluice/sluice/model"

// markJoins marks the datasets that some running job reads together. A task
// needs a file of each, so their cover is that of the one with the least. They
// therefore get one lead and one cover, and the closed form treats them as a whole.
func (s *survey) markJoins(jobs []model.JobStatus) {
	for _, members := range s.joins(jobs) {
		var lead, cover, givenCover float64
		var coverGiven bool
		for _, i := range members {
			d := &s.Datasets[i]
			lead = max(lead, d.Lead)
			cover = max(cover, d.Cover)
			if d.CoverGiven {
				coverGiven = true
				givenCover = max(givenCover, d.Cover)
			}
		}
		if coverGiven {
			cover = givenCover
		}
		for _, i := range members {
			d := &s.Datasets[i]
			d.Lead = lead
			d.Cover = cover
			d.CoverGiven = coverGiven
			d.Joined = members
		}
	}
}

// joins returns the groups of two or more datasets that jobs connect, as indexes into s.Datasets.
func (s *survey) joins(jobs []model.JobStatus) (groups [][]int) {
	index := make(map[string]int, len(s.statuses))
	label := make([]int, len(s.statuses)) // the same throughout a group
	for i, d := range s.statuses {
		index[d.Name] = i
		label[i] = i
	}
	for _, j := range jobs {
		if j.State != model.JobRunning || len(j.Datasets) < 2 {
			continue
		}
		common := -1
		for _, name := range j.Datasets {
			i, surveyed := index[name]
			switch {
			case !surveyed:
			case common < 0:
				common = label[i]
			default:
				relabel(label, label[i], common)
			}
		}
	}

	byLabel := make([][]int, len(label))
	for i, l := range label {
		byLabel[l] = append(byLabel[l], i)
	}
	for _, members := range byLabel {
		if len(members) > 1 {
			groups = append(groups, members)
		}
	}
	return groups
}

func relabel(labels []int, from, to int) {
	for i := range labels {
		if labels[i] == from {
			labels[i] = to
		}
	}
}
