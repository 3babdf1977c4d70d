package command

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// texts returns everything in a job that may hold placeholders.
func texts(spec model.JobSpec) []string {
	all := append([]string{spec.Shell}, spec.Command...)
	for _, output := range spec.OutputTemplates() {
		all = append(all, output.Template)
	}
	return all
}

// Uses says what a job's placeholders ask of a task: how many inputs, if they
// name any by number, and which of a list's columns. It skips text that Parse refuses.
func Uses(spec model.JobSpec, columns []string) (inputs int, named []string) {
	names, err := newScanner(spec)
	if err != nil {
		return 0, nil
	}
	names.addColumns(columns)
	for _, written := range texts(spec) {
		parts, _ := names.scan(written)
		for _, p := range parts {
			inputs = max(inputs, p.position)
			keyIsColumn := p.kind == kindKey && !spec.Grouped() && slices.Contains(columns, p.name)
			if p.kind == kindColumn || p.kind == kindColumnURL || keyIsColumn {
				named = append(named, p.name)
			}
		}
	}
	slices.Sort(named)
	return inputs, slices.Compact(named)
}

// NeedsScratch says whether attempts of the job may call for Attempt.Scratch.
func NeedsScratch(spec model.JobSpec) bool { return spec.UploadTo != "" || mentions(spec, "{scratch") }

// WritesOut says whether the job puts anything under {out}.
func WritesOut(spec model.JobSpec) bool { return mentions(spec, "{out}") }

func mentions(spec model.JobSpec, fragment string) bool {
	return slices.ContainsFunc(texts(spec), func(written string) bool { return strings.Contains(written, fragment) })
}
