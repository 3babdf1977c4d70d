package access

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// These lists hold the API keys that authors may set. Every other key is
// refused, so a field that is added to a spec starts out as the admin's alone.
// Before you list a key that names a URL or a path, add it to the spec's
// MapLocations, which is what gets it checked against the rules and redacted.
var (
	authorDatasetKeys = []string{
		"name", "sources", "lists", "base", "columns", "checksums", "include", "exclude", "sidecar", "dirs",
		"follow", "settle", "lower", "upper", "cover",
	}
	authorJobKeys = []string{
		"name", "datasets", "parameters",
		"group", "group_by", "group_size", "window", "batch", "shard", "first",
		"epochs", "first_epoch", "shuffle", "world", "rank", "drop_last", "skip",
		"slots", "weight", "scratch", "retries", "timeout", "keep_going", "keep_order", "keep_done", "paused",
	}
	// A template sets these itself, so only a job that leases its tasks may.
	authorLeaseKeys = []string{"lease", "with"}
)

// keysBeyond returns the keys that are set in spec and are not allowed, in alphabetical order.
func keysBeyond[Spec model.DatasetSpec | model.JobSpec](spec Spec, allowed []string) []string {
	// A spec is plain data, so neither call can fail.
	text, _ := json.Marshal(spec)
	var set map[string]json.RawMessage
	_ = json.Unmarshal(text, &set)

	for _, key := range allowed {
		delete(set, key)
	}
	return slices.Sorted(maps.Keys(set))
}

func quoteKeys(keys []string) string { return "`" + strings.Join(keys, "`, `") + "`" }

// denyField formats an error that matches ErrDenied and names the field at fault.
func denyField(field, format string, args ...any) error {
	return &model.FieldError{Field: field, Err: Denyf(format, args...)}
}
