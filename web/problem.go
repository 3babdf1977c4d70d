package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

const problemType = "application/problem+json"

// problem is an api.Problem that huma can send.
type problem api.Problem

func (p *problem) Error() string           { return p.Detail }
func (p *problem) GetStatus() int          { return p.Status }
func (*problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *problem {
	return &problem{Status: status, Title: http.StatusText(status), Detail: detail}
}

// Huma's own errors repeat the values that it refuses, and those may be passwords.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var faults []string
		for _, cause := range causes {
			if fault, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				faults = append(faults, fault.Location+": "+fault.Message)
			}
		}
		if len(faults) > 0 {
			// They come in no fixed order. This one puts files[2] before files[10].
			slices.SortFunc(faults, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
			message = strings.Join(faults[:min(len(faults), 10)], "; ") + "; see " + api.Prefix + "/openapi.json"
		}
		return newProblem(status, message)
	}
}

var statuses = []struct {
	kind   error
	status int
}{
	{scheduler.ErrClosed, http.StatusServiceUnavailable},
	{api.ErrDenied, http.StatusForbidden},
	{lease.ErrLost, http.StatusGone},
	{model.ErrNotFound, http.StatusNotFound},
	{model.ErrConflict, http.StatusConflict},
	{model.ErrInvalid, http.StatusUnprocessableEntity},
	{context.Canceled, http.StatusServiceUnavailable},
}

func (s *Server) explain(op operation, err error) *problem {
	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return newProblem(known.status, err.Error())
		}
	}
	s.Log.Error("a request failed", "operation", op.id, "error", err)
	return newProblem(http.StatusInternalServerError, err.Error())
}

func refuse(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(newProblem(status, detail))
}

func noOperation(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		refuse(w, status, fmt.Sprintf("there is no operation %s %q; see %s/openapi.json", r.Method, r.URL.Path, api.Prefix))
	}
}
