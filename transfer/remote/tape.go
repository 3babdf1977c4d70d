package remote

import (
	"context"
	"net/url"
)

// A Recaller is a Conn whose server may keep files on tape, or in some other store
// from which they must be recalled before they can be read.
//
// Each method that takes files is given at most Tape().Batch of them, all on the
// Conn's server. One that returns states has one for each file, in their order.
type Recaller interface {
	// Tape says what is known so far, with no I/O.
	Tape() Tape
	// Locate says where files are, and moves none. A file whose place the server will not tell is Online.
	Locate(ctx context.Context, files []*url.URL) ([]FileState, error)
	// Recall asks for files to be brought online. It returns the ID of the request, which is not empty.
	Recall(ctx context.Context, files []*url.URL) (request string, err error)
	// Poll says how a request stands for some of its files.
	Poll(ctx context.Context, request string, files []*url.URL) ([]FileState, error)
	// Release gives up a request for some of its files. Pending says that they have not come online.
	Release(ctx context.Context, request string, files []*url.URL, pending bool) error
}

// Tape is what a Recaller knows of its server.
type Tape struct {
	Presence Presence
	// Batch is the most files that one call should name.
	Batch int
	// ShownInListings says that a listing or a Stat of a file on tape would have made Presence TapeFound.
	ShownInListings bool
	// NeedsConsent says that a recall costs money, and that nobody has agreed to it.
	NeedsConsent bool
}

// Presence says whether a server has tape.
type Presence int32

const (
	// TapePossible is reason to locate a file whose download has been refused, or has not begun.
	TapePossible Presence = iota
	// TapeLikely is reason to locate a file before its download. That settles the question.
	TapeLikely
	// TapeFound is reason to locate every file.
	TapeFound
	// TapeAbsent means that every file is online.
	TapeAbsent
)

// A Locality is where a file is.
type Locality int

const (
	// Online files can be read now.
	Online Locality = iota
	// OnTape files cannot.
	OnTape
	// Forgotten is Poll's word for a file that the server no longer has a request for, so that it must be asked again.
	Forgotten
)

// A FileState is where a file is, unless Err says why it cannot be had.
type FileState struct {
	Locality Locality
	Err      error
}

// SameState returns one state for each of some files.
func SameState(files []*url.URL, state FileState) []FileState {
	states := make([]FileState, len(files))
	for i := range states {
		states[i] = state
	}
	return states
}

// EachState asks about files one at a time. A final refusal is that file's own error, and any other ends the call.
func EachState(files []*url.URL, ask func(*url.URL) (Locality, error)) ([]FileState, error) {
	states := make([]FileState, len(files))
	for i, u := range files {
		locality, err := ask(u)
		if err != nil && !Is(err, Missing) && !Is(err, Forbidden) && !Is(err, Unusable) {
			return nil, err
		}
		states[i] = FileState{Locality: locality, Err: err}
	}
	return states, nil
}
