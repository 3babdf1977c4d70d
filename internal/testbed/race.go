package testbed

import (
	"runtime/debug"
	"slices"
)

// Racing says whether this program was built with the race detector.
func Racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
