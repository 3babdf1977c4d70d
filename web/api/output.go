package api

import (
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// An Output is a file that a job has written on the daemon's machine.
type Output struct {
	Path        string      `json:"path"`
	EscapedPath string      `json:"escaped_path"`
	Size        model.Bytes `json:"size"`
	Modified    time.Time   `json:"modified"`
	Version     string      `json:"version"`
}

// An OutputPage is a part of a job's outputs. Unlike a Page, it goes by names, since files come and go.
type OutputPage struct {
	Items []Output `json:"items"`
	Next  string   `json:"next,omitempty"`
}

// MaxOutputsPerPage is the highest limit of a request for an OutputPage.
const MaxOutputsPerPage = 10_000

// An ArchiveRequest asks for several of a job's outputs in one reply.
type ArchiveRequest struct {
	Files []ArchiveFile `json:"files"`
}

// An ArchiveFile names an Output, and perhaps the only version of it that is wanted.
type ArchiveFile struct {
	EscapedPath string `json:"escaped_path"`
	Version     string `json:"version,omitempty"`
}

// MaxArchiveFiles is the most files that an ArchiveRequest may name.
const MaxArchiveFiles = 10_000

// EscapePath percent-encodes a path, and leaves its slashes as they are.
func EscapePath(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }
