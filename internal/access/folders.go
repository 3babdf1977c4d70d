package access

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/model"
)

// JobFolder returns the folder under Outputs of an account's job. It is not valid
// if the site has no such folders, or the job's name could not be a folder's.
func (r *Rules) JobFolder(account, job string) (dir string, isValid bool) {
	if r.Outputs == "" || !filepath.IsLocal(job) || strings.ContainsAny(job, `/\`) || job == "." {
		return "", false
	}
	return filepath.Join(string(r.Outputs), cmp.Or(account, model.SiteAccount), job), true
}

// placeInFolder makes a job's folder its working directory.
func (r *Rules) placeInFolder(account string, job model.JobSpec) (model.JobSpec, error) {
	var isValid bool
	if job.WorkDir, isValid = r.JobFolder(account, job.Name); !isValid {
		return job, model.FieldErrorf("name", "%q cannot name the job's folder: use letters, digits and dashes", job.Name)
	}
	return job, nil
}

// HasOwnFolder says whether a job's working directory is one that JobFolder has given.
func (r *Rules) HasOwnFolder(job model.Job) bool {
	if job.Owner != "" {
		// An author cannot choose it, and Outputs may have changed since.
		return job.WorkDir != ""
	}
	dir, isValid := r.JobFolder("", job.Name)
	return isValid && dir == job.WorkDir
}
