package sluice

import (
	"cmp"
	_ "embed" // for the release's number
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

// release is also read by the scripts that build the tarball, the .deb and the wheel, so that they all agree.
//
//go:embed VERSION
var release string

// Version describes this build of Sluice: its release, its commit if that was recorded, and its platform.
func Version() string { return version() }

var version = sync.OnceValue(func() string {
	return fmt.Sprintf("%s (commit %s, %s, %s/%s)",
		strings.TrimSpace(release), cmp.Or(commit(), "not recorded"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
})

// commit returns the commit that Sluice was built from, or the empty string if the build did not record it.
func commit() string {
	info, _ := debug.ReadBuildInfo() // A module's binary always has it.
	if info.Main.Path != reflect.TypeFor[Site]().PkgPath() {
		// The settings describe the program that has imported Sluice.
		return ""
	}
	var revision, modified string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			modified = " with changes"
		}
	}
	return revision + modified
}
