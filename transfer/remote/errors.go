package remote

import (
	"errors"
	"fmt"
	"time"
)

// A Kind says what an Error means for the request.
type Kind int

const (
	// Faulty is a failure on the server's side that may pass, such as HTTP 500.
	Faulty Kind = iota
	// Busy asks for fewer connections or requests: FTP 421, HTTP 429 and 503, or
	// a redirect that is used as a throttle.
	Busy
	// NotReady says that this one file is being prepared, as with HTTP 202. Other files need not wait.
	NotReady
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
	// Offline says that the file is on tape, and must be recalled first.
	Offline
	// Unusable is anything else that trying again cannot mend, such as a
	// login page in place of the data.
	Unusable
)

// WhereLoginsGo ends a message that advises the user to give a login.
const WhereLoginsGo = "in ~/.netrc or, for a daemon's job, with `sluice credential set`"

// An Error is a definite no, from the server or from our own rules. Any other
// error is taken for a fault of the network. No error's text holds a secret.
type Error struct {
	Kind Kind
	// RetryAfter is how long the server asked us to wait, if it did. It is
	// honoured whatever the Kind, and makes the request one to try again.
	RetryAfter time.Duration
	Err        error
}

// Errorf formats an Error.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Is says whether err is an Error of that kind.
func Is(err error, kind Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

// IsError says whether err is an Error of any kind.
func IsError(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}
