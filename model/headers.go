package model

import "strings"

// HeaderLocations returns the locations whose servers are sent d's Headers: its
// sources and base, or if it has neither over HTTP, its lists.
func (d DatasetSpec) HeaderLocations() []string {
	if typed := overHTTP(append([]string{d.Base}, d.Sources...)); len(typed) > 0 {
		return typed
	}
	return overHTTP(d.Lists)
}

func overHTTP(locations []string) (web []string) {
	for _, location := range locations {
		scheme, _, _ := strings.Cut(location, "://")
		scheme = WireScheme(strings.ToLower(scheme))
		if scheme == "http" || scheme == "https" {
			web = append(web, location)
		}
	}
	return web
}

// redactHeader hides the value of a header, since any may be a secret.
func redactHeader(header string) string {
	name, _, ok := strings.Cut(header, ":")
	if !ok {
		return "REDACTED"
	}
	return name + ": REDACTED"
}
