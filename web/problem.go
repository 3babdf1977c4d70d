package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/executor/dispatch"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

const (
	problemType = "application/problem+json"
	seeDocument = "see " + api.Prefix + "/openapi.json"
	// maxFaultsShown is how many of a request's validation errors a reply lists.
	maxFaultsShown = 10
)

// problem is an api.Problem that huma can send.
type problem api.Problem

func (p *problem) Error() string           { return p.Detail }
func (p *problem) GetStatus() int          { return p.Status }
func (*problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *problem {
	return &problem{Status: status, Title: http.StatusText(status), Detail: detail}
}

// errorStatuses gives the status of each kind of error. The first that matches wins.
var errorStatuses = []struct {
	kind   error
	status int
}{
	{scheduler.ErrClosed, http.StatusServiceUnavailable},
	{dispatch.ErrNotReady, http.StatusServiceUnavailable},
	{access.ErrDenied, http.StatusForbidden},
	{lease.ErrLost, http.StatusGone},
	{model.ErrNotFound, http.StatusNotFound},
	{model.ErrConflict, http.StatusConflict},
	{model.ErrInvalid, http.StatusUnprocessableEntity},
	{context.Canceled, http.StatusServiceUnavailable},
}

// problemFor turns a handler's error into a reply.
func problemFor(err error) *problem {
	status := http.StatusInternalServerError
	for _, known := range errorStatuses {
		if errors.Is(err, known.kind) {
			status = known.status
			break
		}
	}
	p := newProblem(status, err.Error())
	if fieldErr, ok := errors.AsType[*model.FieldError](err); ok {
		p.Field = fieldErr.Field
	}
	return p
}

// missingKeyMessage is the one error in which huma names the key in the message, and not in the location.
var missingKeyMessage = regexp.MustCompile(`^expected required property (\S+) to be present$`)

// replaceHumaErrors is a huma.Transformer. Huma's own errors repeat the values
// that they refuse, which may be passwords, so a problem is sent in their place.
func replaceHumaErrors(_ huma.Context, _ string, body any) (any, error) {
	humaErr, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	p := newProblem(humaErr.Status, humaErr.Detail)
	var faults []string
	for _, detail := range humaErr.Errors {
		switch {
		case detail == nil || detail.Location == "":
		case missingKeyMessage.MatchString(detail.Message):
			faults = append(faults, detail.Location+missingKeyMessage.ReplaceAllString(detail.Message, ".$1: it is required"))
		case strings.HasPrefix(detail.Message, badKeyPrefix):
			faults = append(faults, detail.Message)
		default:
			faults = append(faults, detail.Location+": "+detail.Message)
		}
	}
	if len(faults) == 0 {
		return p, nil
	}
	// They come in no fixed order. This one puts files[2] before files[10].
	slices.SortFunc(faults, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	p.Detail = strings.Join(faults[:min(len(faults), maxFaultsShown)], "; ") + "; " + seeDocument
	// A location is like "body.group_size" or "query.limit".
	location, _, _ := strings.Cut(faults[0], ": ")
	_, p.Field, _ = strings.Cut(location, ".")
	return p, nil
}

// writeProblem is for handlers that huma does not run.
func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(newProblem(status, detail)) // It fails only if the client has gone.
}

func noSuchOperation(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, status, fmt.Sprintf("there is no operation %s %q; %s", r.Method, r.URL.Path, seeDocument))
	}
}
