package remote

import (
	"errors"
	"fmt"
	"time"
)

// A Kind says what a server's refusal means for the request.
type Kind int

const (
	// Faulty is a failure on the server's side that may pass, such as HTTP 500.
	Faulty Kind = iota
	// Busy asks for fewer connections or requests: FTP 421, HTTP 429 and 503.
	Busy
	// Missing says that there is no such file or directory.
	Missing
	// Unauthorized says that the credentials are absent or wrong, or that
	// either side does not trust the other.
	Unauthorized
	// Expired says that the credentials have run out, and may be renewed.
	Expired
	// Forbidden is HTTP 403, which some servers also use for Busy.
	Forbidden
	// OutOfRange says that the file ends before the offset.
	OutOfRange
	// Exists says that an upload would replace a file.
	Exists
	// Unusable is anything else that trying again cannot mend, such as a
	// login page in place of the data.
	Unusable
)

// An Error is a definite no, from the server or from our own rules. Any other
// error is taken for a fault of the network. No error's text holds a secret.
type Error struct {
	Kind Kind
	// RetryAfter is how long the server asked us to wait, if it did.
	RetryAfter time.Duration
	Err        error
}

// Errorf formats an Error.
func Errorf(v Kind, format string, args ...any) error {
	return &Error{Kind: v, Err: fmt.Errorf(format, args...)}
}

func (r *Error) Error() string { return r.Err.Error() }
func (r *Error) Unwrap() error { return r.Err }

// Is says whether err is an Error with verdict v.
func Is(err error, v Kind) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Kind == v
}

// IsError says whether err is an Error of any kind.
func IsError(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}
