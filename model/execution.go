package model

import (
	"slices"
	"strings"
	"time"
)

// An Execution is the record of the last time that a task's command ran.
type Execution struct {
	Started time.Time `json:"started" required:"false"`
	// Seconds is how long the command ran.
	Seconds float64 `json:"duration_seconds" required:"false"`
	// Host is the name of the machine that ran it.
	Host string `json:"host" required:"false"`
	// ExitCode is -1 if a signal ended the command.
	ExitCode int `json:"exit_code" required:"false"`
	// Signal is the number of the signal that ended the command, if one did.
	Signal int `json:"signal,omitempty"`
	// PeakMemory is the most resident memory of any one of its processes. Linux counts in
	// what Sluice had when it started the command, so for a small one this is only an upper bound.
	PeakMemory Bytes `json:"peak_memory" required:"false"`
	// Inputs describes the task's files as they were staged, if that adds to what was listed.
	Inputs []StagedInput `json:"inputs,omitempty"`
	// Outputs lists the declared outputs, and the files that were written beside them.
	Outputs []OutputFile `json:"outputs,omitempty"`

	// Printed is the size of the standard output that Sluice passed on.
	Printed Bytes `json:"-"`
	// Stdout is that output, if it is to be kept for a repeated run.
	Stdout []byte `json:"-"`
}

// A StagedInput is what was learnt of a task's file by fetching it.
type StagedInput struct {
	Size   Bytes  `json:"size"`
	Digest Digest `json:"digest,omitempty"`
}

// AsListed returns what is known of f before it is fetched.
func (f File) AsListed() StagedInput { return StagedInput{Size: f.Size, Digest: f.Digest} }

// Input returns the best that is known of one of the files of e's task. E may be nil.
func (e *Execution) Input(task Task, file int) StagedInput {
	if e != nil && len(e.Inputs) == len(task.Files) {
		return e.Inputs[file]
	}
	return task.Files[file].AsListed()
}

// AddInputs takes in what has been learnt of the task's files, which may be nil, and keeps what is known of the others.
func (e *Execution) AddInputs(task Task, inputs []StagedInput) {
	if inputs == nil {
		return
	}
	merged := slices.Clone(inputs)
	for i, f := range task.Files {
		if merged[i] == f.AsListed() {
			merged[i] = e.Input(task, i)
		}
	}
	e.Inputs = merged
}

// An OutputFile is a file as a task left it.
type OutputFile struct {
	// Path is relative to the job's working directory if it lies inside that.
	// For an upload it begins with "{out}/".
	Path     string    `json:"path"`
	Size     Bytes     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
	// Fingerprint is a checksum of the file's first and last bytes, which tells a touched file from a rewritten one.
	Fingerprint uint32 `json:"fingerprint,omitempty"`
}

// UploadName returns the file's name at the job's destination, if it was uploaded.
func (f OutputFile) UploadName() (name string, uploaded bool) {
	return strings.CutPrefix(f.Path, "{out}/")
}

// A Dependency is something other than its own files that every task of a job was run with.
type Dependency struct {
	Kind DependencyKind `json:"kind"`
	// Name is as the job writes it: a program, a path, or the placeholder of a shared file.
	Name string `json:"name"`
	// Location is the path or URL that the name led to.
	Location string `json:"location,omitempty"`
	// Version describes the content. For most code it is a digest.
	Version string `json:"version"`
}

// A DependencyKind classes a Dependency.
type DependencyKind string

// The kinds of Dependency.
const (
	CodeDependency   DependencyKind = "code"
	WithDependency   DependencyKind = "with"
	SluiceDependency DependencyKind = "sluice"
)
