//go:build !cgo

package store

// SQLite is written in C. Without a C compiler, this name is the first error of the build, and says what to do.
var _ = SluiceNeedsCgo_InstallACCompilerAndLeaveCGO_ENABLEDOn
