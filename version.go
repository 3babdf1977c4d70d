package sluice

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
)

// Version describes this build of Sluice: its version, its commit if that was recorded, and its platform.
func Version() string { return version() }

var version = sync.OnceValue(func() string {
	var number, commit, modified string
	info, _ := debug.ReadBuildInfo() // a module's binary always has it
	module := reflect.TypeFor[Site]().PkgPath()
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			number = dependency.Version
		}
	}
	// The settings describe the main module, which is another's if Sluice is a dependency.
	if number == "" {
		number = info.Main.Version
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				commit = setting.Value
			case setting.Key == "vcs.modified" && setting.Value == "true":
				modified = " with changes"
			}
		}
	}
	return fmt.Sprintf("%s (commit %s%s, %s, %s/%s)",
		number, cmp.Or(commit, "not recorded"), modified, runtime.Version(), runtime.GOOS, runtime.GOARCH)
})
