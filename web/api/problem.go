package api

import (
	"errors"
	"net/http"

	"github.com/sluice/sluice/model"
)

// The refusals that only the API has, beside those of package model.
var (
	ErrDenied    = errors.New("the token does not allow it")
	ErrLeaseLost = errors.New("the lease has ended")
)

// A Problem is the body of every refusal, as RFC 9457 lays it out.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	// Detail names the cause and the remedy.
	Detail string `json:"detail"`
	// Field is the key or parameter at fault, such as "group_size" or "files[2]", if there is one.
	Field string `json:"field,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// As lets errors.As find a *model.FieldError in a problem that names a field.
func (p *Problem) As(target any) bool {
	fieldErr, ok := target.(**model.FieldError)
	if !ok || p.Field == "" {
		return false
	}
	*fieldErr = &model.FieldError{Field: p.Field, Err: errors.New(p.Detail)}
	return true
}

// Is lets errors.Is tell the kinds of refusal apart on the client's side.
func (p *Problem) Is(kind error) bool {
	switch p.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return kind == ErrDenied
	case http.StatusNotFound:
		return kind == model.ErrNotFound
	case http.StatusConflict:
		return kind == model.ErrConflict
	case http.StatusGone:
		return kind == ErrLeaseLost
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return kind == model.ErrInvalid
	}
	return false
}
