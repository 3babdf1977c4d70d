// Package model holds Sluice's vocabulary as types: sites, datasets, jobs,
// tasks, stock and limits. It does no I/O and builds without cgo.
package model
