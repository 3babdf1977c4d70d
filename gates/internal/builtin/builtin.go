// Package builtin holds the stages that need no code of their own: those of
// the two applications in the GATES paper.
package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/gates"
)

// Stages returns each built-in stage under the name by which descriptions ask for it.
func Stages() map[string]gates.Maker {
	return map[string]gates.Maker{
		"count":    newCounter,
		"merge":    newMerger,
		"simulate": newSimulator,
		"sample":   newSampler,
		"analyze":  newAnalyzer,
	}
}

// checkSettings refuses settings other than those named, which would be ignored.
func checkSettings(env *gates.Env, names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(env.Settings)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("it has no setting %q; it takes [%s]", name, strings.Join(names, ", "))
		}
	}
	return nil
}

// countSetting returns a setting that is a whole number above zero.
func countSetting(env *gates.Env, name string, fallback int) (int, error) {
	text, given := env.Settings[name]
	if !given {
		return fallback, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s: %q is not a whole number above zero", name, text)
	}
	return n, nil
}
