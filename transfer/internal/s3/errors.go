package s3

import (
	"errors"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	web "github.com/sluice/sluice/transfer/internal/http"
	"github.com/sluice/sluice/transfer/remote"
)

// A storeError is what the store has said, with any advice.
type storeError struct {
	code, message, advice string
	status                int
	// bare says that it came with no body, as every answer to HEAD does, so that its code is a guess.
	bare bool
}

func (e *storeError) Error() string {
	text := e.code + ": " + strings.TrimSuffix(e.message, ".")
	if e.advice != "" {
		text += "; " + e.advice
	}
	return text
}

// classify turns the library's error for the latest request into ours.
func (c *conn) classify(err error) error {
	said := minio.ToErrorResponse(err)
	switch {
	case c.transportErr != nil:
		return c.transportErr
	case remote.IsError(err):
		return err
	case c.response == nil && said.Code != "":
		return &remote.Error{Kind: remote.Unusable, Err: err}
	case c.response == nil || said.Code == "":
		return err
	}
	refusal := web.ErrorOf(c.response)
	if refusal == nil {
		refusal = &remote.Error{Kind: remote.Faulty}
	}
	cause := &storeError{
		code: said.Code, message: said.Message,
		status: c.response.StatusCode, bare: c.response.Request.Method == http.MethodHead,
	}
	refusal.Err = cause
	switch said.Code {
	case "ExpiredToken", "TokenRefreshRequired":
		c.dialer.user.forget()
		refusal.Kind = remote.Expired
		if c.dialer.access.Getenv("AWS_SESSION_TOKEN") != "" {
			refusal.Kind = remote.Unauthorized // No renewal can reach a variable of this process.
		}
		cause.advice = "renew the credentials"
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch, "InvalidToken":
		refusal.Kind = remote.Unauthorized
		cause.advice = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile"
	case minio.AccessDenied:
		refusal.Kind = remote.Unauthorized
		cause.advice = c.accessAdvice()
	case minio.NoSuchBucket:
		cause.advice = "the endpoint is " + c.settings.endpoint.Host
	case "RequestTimeout", "BadDigest", "ConditionalRequestConflict":
		refusal.Kind = remote.Faulty
	case "InvalidObjectState":
		c.bucket.hasArchive.Store(true)
		c.bucket.refusesArchive.Store(true)
		refusal.Kind = remote.Offline
		cause.advice = "restore it from the archive first"
	}
	return refusal
}

func (c *conn) accessAdvice() string {
	switch {
	case !c.keys.HasKeys():
		return "a private bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	case c.settings.requesterPays:
		return "check what the keys may do"
	}
	return "check what the keys may do, or if the bucket charges its readers, agree to that with `requester_pays`"
}

// suspectExtras says whether a request might have succeeded with less in it.
func (c *conn) suspectExtras(err error) remote.Suspicion {
	cause, ok := errors.AsType[*storeError](err)
	switch {
	case !ok:
		return remote.Innocent
	case cause.status == http.StatusNotImplemented, cause.code == minio.InvalidAccessKeyID:
		return remote.Likely
	case cause.code == "InvalidArgument", cause.bare && cause.status == http.StatusForbidden && c.keys.HasKeys():
		return remote.Possible
	}
	return remote.Innocent
}
