package http

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// SetRange asks for the bytes that r wants.
func SetRange(header http.Header, r remote.Request) {
	switch {
	case r.Length > 0:
		header["Range"] = []string{fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1)}
	case r.Offset > 0:
		header["Range"] = []string{fmt.Sprintf("bytes=%d-", r.Offset)}
	}
}

// NewBody describes a successful answer to r by what it says of itself, whatever was asked.
// It closes an answer that it refuses.
func NewBody(r remote.Request, response *http.Response) (*remote.Body, error) {
	header := response.Header
	body := &remote.Body{ReadCloser: response.Body, Size: model.Bytes(response.ContentLength), Version: version(header)}
	switch contentRange := header.Get("Content-Range"); {
	case response.StatusCode == http.StatusAccepted:
		response.Body.Close()
		return nil, &remote.Error{Kind: remote.Faulty, RetryAfter: retryAfter(header), Err: fmt.Errorf("%w: the file is not ready", statusError(response))}
	case response.StatusCode == http.StatusPartialContent || contentRange != "" && body.Size != 0:
		span, size, ok := parseContentRange(contentRange)
		if !ok || body.Size >= 0 && body.Size != span.Len() {
			response.Body.Close()
			return nil, remote.Errorf(remote.Faulty, "the server sent %d bytes as the range %q", body.Size, contentRange)
		}
		body.Offset, body.Size, body.Ranges = span.Start, size, true
		if doubtful := size < 0 && span.End != r.Offset+r.Length; doubtful || response.ContentLength < 0 {
			body.ReadCloser = &ranged{response.Body, span.Len(), doubtful}
		}
	case r.Offset == 0 && r.Length == 0:
		body.Ranges = header.Get("Accept-Ranges") == "bytes"
	case r.Offset == 0 && body.Size >= 0 && body.Size <= r.Length:
		body.Ranges = header.Get("Accept-Ranges") != "none" // the range was the whole file
	}
	body.Digest = digestOf(header, response.StatusCode == http.StatusOK && body.Offset == 0)
	return body, nil
}

// ranged holds a body to its Content-Range.
type ranged struct {
	io.ReadCloser
	left model.Bytes
	// doubtful says that the range ends where nobody asked, in a file of unknown size.
	doubtful bool
}

func (r *ranged) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if r.left -= model.Bytes(n); r.left < 0 {
		return 0, remote.Errorf(remote.Faulty, "the server sent more than the range that it announced")
	}
	if err == io.EOF && (r.left > 0 || r.doubtful) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// parseContentRange reads "bytes 0-99/1000", where the size may be "*".
func parseContentRange(text string) (span model.Span, size model.Bytes, ok bool) {
	text, ok = strings.CutPrefix(text, "bytes")
	number := func(digits string) model.Bytes {
		n, err := strconv.ParseUint(digits, 10, 62)
		ok = ok && err == nil
		return model.Bytes(n)
	}
	first, text, _ := strings.Cut(strings.TrimLeft(text, " ="), "-")
	last, total, _ := strings.Cut(text, "/")
	span, size = model.Span{Start: number(first), End: number(last) + 1}, model.UnknownSize
	if total != "*" {
		size = number(total)
	}
	return span, size, ok && span.Len() > 0 && (size < 0 || span.End <= size)
}

// Apache calls its tag weak for a file's first second, though it is made of the size and the exact time.
var sizeAndTime = regexp.MustCompile(`^"[0-9a-f]+-[0-9a-f]+"$`)

// version passes over a weak tag, which may be shared by different bytes.
func version(header http.Header) string {
	tag, weak := strings.CutPrefix(header.Get("Etag"), "W/")
	if tag != "" && (!weak || sizeAndTime.MatchString(tag)) {
		return tag
	}
	return header.Get("Last-Modified")
}

func modTime(header http.Header) time.Time {
	t, _ := http.ParseTime(header.Get("Last-Modified"))
	return t
}

// Refusal says what an answer's status means, and is nil for a success or a redirect.
func Refusal(response *http.Response) *remote.Error {
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	return &remote.Error{Kind: verdict(response.StatusCode), RetryAfter: retryAfter(response.Header), Err: statusError(response)}
}

func verdict(status int) remote.Kind {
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

// A status is an error in our words: the server's own could repeat a secret.
type status int

func statusError(response *http.Response) error { return status(response.StatusCode) }

func (s status) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))))
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(0, then.Sub(now))
}
