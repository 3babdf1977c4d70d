package access

import (
	"bytes"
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
		"unpack", "follow", "settle", "lower", "upper", "cover",
	}
	authorJobKeys = []string{
		"name", "datasets", "parameters",
		"group", "group_by", "group_size", "window", "batch", "shard", "first",
		"epochs", "first_epoch", "shuffle", "world", "rank", "drop_last", "skip",
		"slots", "weight", "scratch", "retries", "timeout", "keep_going", "keep_order", "keep_done", "hash_inputs", "stream", "paused",
		"upload_to", "overwrite", "webhook", // checkDeliveries checks these.
	}
	// A template sets these itself, so only a job that leases its tasks may.
	authorLeaseKeys = []string{"lease", "with"}
)

type spec interface {
	model.DatasetSpec | model.JobSpec
	Locations() []string
}

// valuesByKey returns the JSON of each field that is set in s.
func valuesByKey[Spec spec](s Spec) (values map[string]json.RawMessage) {
	// A spec is plain data, so neither call can fail.
	text, _ := json.Marshal(s)
	_ = json.Unmarshal(text, &values)
	return values
}

// keysBeyond returns the keys that are set in s and are not allowed, in alphabetical order.
func keysBeyond[Spec spec](s Spec, allowed []string) []string {
	values := valuesByKey(s)
	for _, key := range allowed {
		delete(values, key)
	}
	return slices.Sorted(maps.Keys(values))
}

// checkSpecLocations is CheckLocations for those of a spec. Its error names the field that has the location.
func checkSpecLocations[Spec spec](r *Rules, account string, s Spec) error {
	for _, location := range s.Locations() {
		if _, isSent := model.ParseSentList(location); isSent {
			continue // It is read from the journal, among the account's own.
		}
		err := r.CheckLocations(account, location)
		if err == nil {
			continue
		}
		quoted, _ := json.Marshal(location)
		for key, value := range valuesByKey(s) {
			if key != "name" && bytes.Contains(value, quoted) {
				return &model.FieldError{Field: key, Err: err}
			}
		}
		return err
	}
	return nil
}

func quoteKeys(keys []string) string { return "`" + strings.Join(keys, "`, `") + "`" }

// denyField formats an error that matches ErrDenied and names the field at fault.
func denyField(field, format string, args ...any) error {
	return &model.FieldError{Field: field, Err: Denyf(format, args...)}
}
