package dashboard

import (
	"fmt"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// These are how many groups a job's page shows at first, and when it is asked for more.
const causesShown, moreCausesShown = 8, 100

// failures are a job's failed tasks, by cause.
type failures struct {
	Groups []failureGroup
	// Others counts the failed tasks of the groups that are left out.
	Others int64
	// Log is that of the first task of the largest group.
	Log api.Log
}

type failureGroup struct {
	model.FailureGroup
	// File is a file of its first task.
	File string
}

func loadFailures(r *request, jobPath string, failed int64) failures {
	limit := causesShown
	if r.Query.Has("causes") {
		limit = moreCausesShown
	}
	f := failures{Others: failed}
	for i, g := range require[api.Page[model.FailureGroup]](r, fmt.Sprintf("%s/failures?limit=%d", jobPath, limit)).Items {
		taskPath := fmt.Sprintf("%s/tasks/%d", jobPath, g.First)
		group := failureGroup{FailureGroup: g}
		if files := require[model.TaskRecord](r, taskPath).Files; len(files) > 0 {
			group.File = files[0].Path
		}
		if i == 0 {
			f.Log = require[api.Log](r, taskPath+"/log")
		}
		f.Groups = append(f.Groups, group)
		f.Others = max(0, f.Others-g.Tasks)
	}
	return f
}
