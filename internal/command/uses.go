package command

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// Uses says what a job's placeholders ask of a task: how many files, if they
// name any by number, and which of a list's columns. It skips text that Parse refuses.
func Uses(spec model.JobSpec, columns []string) (files int, named []string) {
	names, err := newVocabulary(spec)
	if err != nil {
		return 0, nil
	}
	names.learn(columns)
	for _, word := range append([]string{spec.Shell, spec.Stdout}, spec.Command...) {
		parts, _ := names.scan(word)
		for _, p := range parts {
			files = max(files, p.position)
			if p.kind == kindColumn || p.kind == kindKey && spec.Group == "" && slices.Contains(columns, p.name) {
				named = append(named, p.name)
			}
		}
	}
	slices.Sort(named)
	return files, slices.Compact(named)
}

// NeedsScratch says whether attempts of the job may call for Attempt.Scratch.
func NeedsScratch(spec model.JobSpec) bool {
	return spec.UploadTo != "" || strings.Contains(spec.Shell+strings.Join(spec.Command, " "), "{scratch")
}
