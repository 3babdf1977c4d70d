// Package gates holds the example applications, so that benchmarks run the very files that users do.
package gates

import "embed"

// Files has each description, and the code that it names.
//
//go:embed *.xml *.py
var Files embed.FS
