package remote

import (
	"errors"
	"fmt"
	"time"
)

// A Verdict says what a server's refusal means for the request.
type Verdict int

const (
	// Faulty is a failure on the server's side that may pass, such as HTTP 500.
	Faulty Verdict = iota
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

// A Refusal is a definite no, from the server or from our own rules. Any other
// error is taken for a fault of the network. No error's text holds a secret.
type Refusal struct {
	Verdict Verdict
	// RetryAfter is how long the server asked us to wait, if it did.
	RetryAfter time.Duration
	Err        error
}

// Refusef formats a Refusal.
func Refusef(v Verdict, format string, args ...any) error {
	return &Refusal{Verdict: v, Err: fmt.Errorf(format, args...)}
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// Is says whether err is a Refusal with verdict v.
func Is(err error, v Verdict) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Verdict == v
}

// IsRefusal says whether err is a Refusal of any kind.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*Refusal](err)
	return ok
}
