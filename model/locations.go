package model

import (
	"maps"
	"slices"
)

// This file is the one place that knows which fields of a spec may hold
// secrets. A new field that names a remote file belongs in a MapLocations.

// MapLocations returns a copy of d in which change has been applied to every
// location that is set. A location is a URL or a path, and may hold secrets.
func (d DatasetSpec) MapLocations(change func(location string) string) DatasetSpec {
	d.Sources = mapSlice(d.Sources, change)
	d.Lists = mapSlice(d.Lists, change)
	d.Base = mapIfSet(d.Base, change)
	d.Checksums = mapIfSet(d.Checksums, change)
	return d
}

// MapLocations returns a copy of j in which change has been applied to every
// location that is set. A location is a URL or a path, and may hold secrets.
func (j JobSpec) MapLocations(change func(location string) string) JobSpec {
	j.With = mapValues(j.With, change)
	j.UploadTo = mapIfSet(j.UploadTo, change)
	if j.Pipeline != nil {
		pipeline := *j.Pipeline
		pipeline.App = mapIfSet(pipeline.App, change)
		j.Pipeline = &pipeline
	}
	return j
}

// Locations lists every location that d names.
func (d DatasetSpec) Locations() []string { return collectLocations(d.MapLocations) }

// Locations lists every location that j names.
func (j JobSpec) Locations() []string { return collectLocations(j.MapLocations) }

// Redacted returns a copy of d that is safe to show.
func (d DatasetSpec) Redacted() DatasetSpec {
	d.Headers = mapSlice(d.Headers, redactHeader)
	return d.MapLocations(Redact)
}

// Redacted returns a copy of j that is safe to show.
func (j JobSpec) Redacted() JobSpec {
	j = j.MapLocations(Redact)
	// Any part of a webhook's path may be what lets its sender in.
	j.Webhook = mapIfSet(j.Webhook, func(location string) string { return URL(location).Origin() + "/REDACTED" })
	if j.Pipeline != nil {
		// A setting is free text, but it is often a URL.
		j.Pipeline.Settings = mapValues(j.Pipeline.Settings, Redact)
	}
	return j
}

func collectLocations[Spec DatasetSpec | JobSpec](mapLocations func(func(string) string) Spec) []string {
	var locations []string
	mapLocations(func(location string) string {
		locations = append(locations, location)
		return location
	})
	return locations
}

func mapIfSet(text string, change func(string) string) string {
	if text == "" {
		return ""
	}
	return change(text)
}

func mapSlice(texts []string, change func(string) string) []string {
	changed := slices.Clone(texts)
	for i, text := range changed {
		changed[i] = change(text)
	}
	return changed
}

func mapValues(texts map[string]string, change func(string) string) map[string]string {
	changed := maps.Clone(texts)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		changed[name] = change(texts[name])
	}
	return changed
}
