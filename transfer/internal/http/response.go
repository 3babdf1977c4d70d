package http

import (
	"errors"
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

var errBadRange = errors.New("the server announced an impossible range")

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
	length := model.Bytes(response.ContentLength)
	contentRange := header.Get("Content-Range")
	body := &remote.Body{ReadCloser: response.Body, Size: length, Version: version(header), ModTime: modTime(header)}
	wholeFile := true
	switch {
	case response.StatusCode == http.StatusAccepted:
		response.Body.Close()
		err := fmt.Errorf("%w: the file is not ready", statusError(response.StatusCode))
		return nil, &remote.Error{Kind: remote.NotReady, RetryAfter: retryAfter(header), Err: err}
	case response.StatusCode == http.StatusPartialContent || contentRange != "" && length != 0:
		span, size, ok := parseContentRange(contentRange)
		if !ok || length >= 0 && length != span.Len() {
			response.Body.Close()
			return nil, remote.Errorf(remote.Faulty, "%w: %d bytes as %q", errBadRange, length, contentRange)
		}
		body.Offset = span.Start
		body.Size = size
		body.Ranges = true
		wholeFile = span.Len() == size
		endUnknown := size < 0 && span.End != r.Offset+r.Length
		if endUnknown || length < 0 {
			body.ReadCloser = &rangeReader{ReadCloser: response.Body, left: span.Len(), endUnknown: endUnknown}
		}
	case r.Offset == 0 && r.Length == 0:
		body.Ranges = header.Get("Accept-Ranges") == "bytes"
	case r.Offset == 0 && length >= 0 && length <= r.Length:
		body.Ranges = header.Get("Accept-Ranges") != "none" // The range was the whole file.
	}
	body.Digest = DigestOf(header, wholeFile)
	return body, nil
}

// A rangeReader holds a body to its Content-Range.
type rangeReader struct {
	io.ReadCloser
	left model.Bytes
	// endUnknown says that the range ends where nobody asked, in a file of
	// unknown size, so that its end cannot be taken for the file's.
	endUnknown bool
}

func (r *rangeReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.left -= model.Bytes(n)
	if r.left < 0 {
		return 0, remote.Errorf(remote.Faulty, "the server sent more than the range that it announced")
	}
	if err == io.EOF && (r.left > 0 || r.endUnknown) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// parseContentRange reads "bytes 0-99/1000", where the size may be "*".
func parseContentRange(text string) (span model.Span, size model.Bytes, ok bool) {
	text, ok = strings.CutPrefix(text, "bytes")
	number := func(digits string) model.Bytes {
		n := parseSize(digits)
		ok = ok && n >= 0
		return n
	}
	first, text, _ := strings.Cut(strings.TrimLeft(text, " ="), "-")
	last, total, _ := strings.Cut(text, "/")
	span = model.Span{Start: number(first), End: number(last) + 1}
	size = model.UnknownSize
	if total != "*" {
		size = number(total)
	}
	return span, size, ok && span.Len() > 0 && (size < 0 || span.End <= size)
}

// parseSize reads a count of bytes, and returns model.UnknownSize for anything else.
func parseSize(text string) model.Bytes {
	size, err := strconv.ParseUint(strings.TrimSpace(text), 10, 62)
	if err != nil {
		return model.UnknownSize
	}
	return model.Bytes(size)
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
