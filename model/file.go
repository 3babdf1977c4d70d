package model

import (
	"path"
	"time"
)

// IDs are given out by the store and never reused.
type (
	DatasetID int64
	JobID     int64
	FileID    int64
)

// A File is one remote file of a dataset.
type File struct {
	ID      FileID    `json:"-"`
	Dataset DatasetID `json:"-"`
	// Position rises in the order in which the dataset was last listed.
	Position int64 `json:"-"`
	// Revision rises whenever a listing shows another size, time or digest.
	Revision int64 `json:"-"`

	// URLs holds at least one location; any others are mirrors.
	URLs []URL `json:"urls"`
	// Path is relative to the source, with forward slashes. It is never
	// absolute or empty and has no "." or ".." element.
	Path string `json:"path"`
	Size Bytes  `json:"size"` // or UnknownSize
	// Declared says that a list gave Size to the byte, so any other size is an error.
	Declared bool `json:"-"`
	// Listed says that the server gave Size to the byte when the file was listed.
	// A size that is neither declared nor listed is only a guide.
	Listed bool   `json:"-"`
	Digest Digest `json:"digest,omitempty"`
	// Modified is the time that the server listed, if it gave one.
	Modified time.Time `json:"modified,omitzero"`

	// Member is set for a file that lies in an archive.
	Member *Member `json:"-"`
	// Role is set only on the files of a task.
	Role
}

// Name is what the staged copy is called.
func (f File) Name() string { return path.Base(f.Path) }

// IsStreamable says whether a job that streams gets the file as a pipe. A sidecar is staged, since tools seek in an index.
// So is a member of an archive, whose neighbours cannot wait for it to be read.
func (f File) IsStreamable() bool { return !f.Sidecar && f.Member == nil }

// A Span is the bytes of a file from Start up to, but not including, End.
type Span struct{ Start, End Bytes }

// Len is the number of bytes in s.
func (s Span) Len() Bytes { return s.End - s.Start }
