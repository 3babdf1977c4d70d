package testbed

import (
	"runtime/debug"
	"slices"
	"sync"
)

// Racing says whether this program was built with the race detector.
var Racing = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
})
