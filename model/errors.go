package model

import (
	"errors"
	"fmt"
)

// The kinds of refusal that the command line and the API tell apart.
var (
	ErrInvalid  = errors.New("the request is wrong")
	ErrNotFound = errors.New("no such thing")
	ErrConflict = errors.New("the request conflicts with the site's state")
)

// Mark returns err, with its message unchanged, as an error that also matches kind.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{kind, err}
}

// Invalidf formats an error that matches ErrInvalid.
func Invalidf(format string, args ...any) error {
	return Mark(ErrInvalid, fmt.Errorf(format, args...))
}

type marked struct{ kind, err error }

func (m marked) Error() string   { return m.err.Error() }
func (m marked) Unwrap() []error { return []error{m.kind, m.err} }

// A FieldError refuses a request because of one of its fields. It matches ErrInvalid.
//
// Messages name fields by their API keys, in backticks and perhaps with a
// value, as in "add `on: slurm`". The command line shows those as flags.
type FieldError struct {
	// Field is the key of the field at fault, such as "group_size".
	Field string
	Err   error
}

// FieldErrorf formats a *FieldError.
func FieldErrorf(field, format string, args ...any) error {
	return &FieldError{Field: field, Err: fmt.Errorf(format, args...)}
}

func (e *FieldError) Error() string   { return e.Err.Error() }
func (e *FieldError) Unwrap() []error { return []error{ErrInvalid, e.Err} }
