package http

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// ErrorOf says what an answer's status means, and is nil for a success or a redirect.
func ErrorOf(response *http.Response) *remote.Error {
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	refusal := &remote.Error{
		Kind:       kindOf(response.StatusCode),
		RetryAfter: retryAfter(response.Header),
		Err:        statusError(response.StatusCode),
	}
	// GitHub, among others, answers 403 once a published limit is used up.
	limit, published := rateLimitOf(response.Header)
	if published && limit.Remaining == 0 && (refusal.Kind == remote.Forbidden || refusal.Kind == remote.Busy) {
		refusal.Kind = remote.Busy
		if refusal.RetryAfter == 0 {
			refusal.RetryAfter = limit.Reset
		}
	}
	return refusal
}

func kindOf(status int) remote.Kind {
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return remote.Missing
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return remote.Unauthorized
	case http.StatusForbidden:
		return remote.Forbidden
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return remote.Busy
	case http.StatusRequestedRangeNotSatisfiable:
		return remote.OutOfRange
	case http.StatusPreconditionFailed:
		return remote.Exists
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusLocked:
		return remote.Faulty
	}
	if status >= http.StatusInternalServerError && status != http.StatusNotImplemented {
		return remote.Faulty
	}
	return remote.Unusable
}

// A statusError names a status in our words, since the server's own could repeat a secret.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))))
}
