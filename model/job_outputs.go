package model

import "path/filepath"

// CheckOutputsAreLocal refuses a job that names an output outside its working directory.
func (j JobSpec) CheckOutputsAreLocal() error {
	const outside = "it must be a relative path that stays inside the job's folder under `outputs`"
	for _, output := range j.OutputTemplates() {
		if !filepath.IsLocal(output.Template) {
			return FieldErrorf(output.Field, outside)
		}
	}
	if j.JobLog != "" && !filepath.IsLocal(j.JobLog) {
		return FieldErrorf("joblog", outside)
	}
	return nil
}
