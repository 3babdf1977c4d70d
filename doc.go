// Package sluice processes a remote dataset far larger than the local disk, as
// fast as if it were local. It fetches files just ahead of the work that needs
// them, stays within a budget of disk, and deletes each file once it is done with.
//
// [Open] a site, which is a directory with a budget. Then give it a [Request]:
//
//   - [Site.Files] ranges over the files as they are staged.
//   - [Site.Each] calls a function on many files at once.
//   - [Site.Run] runs a command or a pipeline, as `sluice run` does.
//     [Site.Start] does the same without waiting.
//
// [DryRun] says what a request would do, and [OpenDirectory] reads what a site
// has done. The command line and the daemon are built on this package.
//
// The journal is SQLite, so the package needs cgo.
package sluice
