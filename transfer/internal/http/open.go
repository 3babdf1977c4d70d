package http

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// The parts of a GET that a file can be fetched without.
const (
	// extraRangeEnd ends a first range at a byte that the file may not have.
	// Some servers promise that many bytes all the same.
	extraRangeEnd remote.Extra = 1 << iota
	extraDigest
	extraRange
)

// Open implements remote.Conn.
func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	body, _, err := c.open(ctx, r)
	return body, err
}

// open also returns the headers that the body came with.
func (c *conn) open(ctx context.Context, r remote.Request) (body *remote.Body, _ http.Header, err error) {
	c.Expect(r)
	var response *http.Response
	err = c.server(r.URL).extras.Try(extrasFor(r), suspectExtras, func(extras remote.Extra) (err error) {
		body, response, err = c.get(ctx, r, extras) //nolint:bodyclose // The body holds it.
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if body.Offset == 0 {
		if err := refusePage(r, response, body); err != nil {
			body.Close()
			return nil, nil, err
		}
	}
	return body, response.Header, nil
}

func extrasFor(r remote.Request) (extras remote.Extra) {
	if r.Offset == 0 {
		extras |= extraDigest
	}
	if r.Offset > 0 || r.Length > 0 {
		extras |= extraRange
	}
	if r.Length > 0 && r.Offset+r.Length > r.SizeHint {
		extras |= extraRangeEnd
	}
	return extras
}

// suspectExtras says whether a GET might have succeeded with fewer headers.
func suspectExtras(err error) remote.Suspicion {
	refusal, _ := errors.AsType[*remote.Error](err)
	if refusal != nil && (refusal.RetryAfter > 0 || refusal.Kind == remote.Busy || refusal.Kind == remote.Expired) {
		return remote.Innocent
	}
	if _, silent := errors.AsType[noAnswerError](err); silent {
		return remote.Possible
	}
	if errors.Is(err, errBadRange) {
		return remote.Likely
	}
	switch code, _ := errors.AsType[statusError](err); code {
	case http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented:
		return remote.Likely
	case http.StatusBadRequest, http.StatusForbidden, http.StatusInternalServerError, http.StatusBadGateway:
		return remote.Possible
	}
	return remote.Innocent
}

func (c *conn) get(ctx context.Context, r remote.Request, extras remote.Extra) (*remote.Body, *http.Response, error) {
	header := http.Header{}
	if extras&extraDigest != 0 {
		header["Want-Digest"] = wantDigest
	}
	if c.wantsStatus {
		askForStatus(header)
	}
	omitted := extrasFor(r) &^ extras
	switch {
	case omitted&extraRange != 0:
		r.Offset, r.Length = 0, 0
	case omitted&extraRangeEnd != 0:
		r.Length = 0
		header.Set("Range", "bytes=0-") // It shows whether the server does ranges.
	}
	SetRange(header, r)
	response, err := c.do(ctx, request{method: http.MethodGet, url: r.URL, header: header})
	if remote.Is(err, remote.OutOfRange) && r.Offset == 0 && header["Range"] != nil {
		r.Length = 0 // An empty file has no first byte.
		header.Del("Range")
		response, err = c.do(ctx, request{method: http.MethodGet, url: r.URL, header: header})
	}
	if err != nil {
		return nil, nil, err
	}
	if c.wantsStatus {
		checkStatus(response)
	}
	body, err := NewBody(r, response)
	if err == nil && (omitted&extraRange != 0 || c.server(r.URL).extras.Allowed(extraRange) == 0) {
		body.Ranges = false // This is so whatever the server says.
	}
	return body, response, err
}

// Stat implements remote.Conn.
func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	if isCatalog, err := c.isThreddsCatalog(ctx, u); isCatalog || err != nil {
		return remote.Entry{Name: baseName(u), Dir: true, Size: model.UnknownSize}, err
	}
	entry, _, err := c.stat(ctx, u)
	return entry, err
}

// stat also says whether u is served as a web page.
func (c *conn) stat(ctx context.Context, u *url.URL) (entry remote.Entry, isPage bool, err error) {
	entry = remote.Entry{Name: baseName(u), Size: model.UnknownSize}
	response, err := c.do(ctx, request{method: http.MethodHead, url: u})
	if err != nil {
		// Some URLs are signed for GET alone, and some servers refuse HEAD or hang up on it.
		_, hungUp := errors.AsType[noAnswerError](err)
		if !hungUp && (!remote.IsError(err) || remote.Is(err, remote.Busy) || remote.Is(err, remote.Unauthorized)) {
			return entry, false, err
		}
		return c.statByGet(ctx, u)
	}
	response.Body.Close()
	header := response.Header
	if isDirectory(u) || labelledHTML(header) && gainedSlash(u, response.Request.URL) {
		entry.Dir = true
		return entry, false, nil
	}
	if labelledHTML(header) {
		return c.statByGet(ctx, u) // Only its text shows what a page is.
	}
	// XRootD describes a directory as it does a file, with no type and no time.
	featureless := header.Get("Content-Type") == "" && header.Get("Last-Modified") == ""
	if featureless && (isXRootD(header) || !extension.MatchString(entry.Name)) {
		if fetched, _, err := c.statByGet(ctx, u); err != nil || fetched.Dir {
			return fetched, false, err
		}
	}
	entry.Size = model.Bytes(response.ContentLength)
	entry.ModTime = modTime(header)
	entry.Filename = filename(header)
	return entry, false, nil
}

func (c *conn) statByGet(ctx context.Context, u *url.URL) (entry remote.Entry, isPage bool, err error) {
	entry = remote.Entry{Name: baseName(u), Size: model.UnknownSize}
	body, header, err := c.open(ctx, remote.Request{URL: u, Length: pageSample})
	if errors.Is(err, errIndexPage) {
		entry.Dir = true
		return entry, true, nil
	}
	if err != nil {
		return entry, false, err
	}
	entry.Size = body.Size
	entry.Tag = body.Version
	entry.Filename = filename(header)
	return entry, labelledHTML(header), body.Close()
}

// Many servers do not quote a name that needs it, which mime.ParseMediaType refuses.
var unquotedFilename = regexp.MustCompile(`(?i)filename\s*=\s*"?([^";]+)`)

// filename returns the last element of the name in Content-Disposition, or "".
func filename(header http.Header) string {
	disposition := header.Get("Content-Disposition")
	if disposition == "" {
		return ""
	}
	_, parameters, err := mime.ParseMediaType(disposition)
	name := parameters["filename"]
	if match := unquotedFilename.FindStringSubmatch(disposition); err != nil && match != nil {
		name = strings.TrimSpace(match[1])
	}
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	if !remote.IsName(name) {
		return ""
	}
	return name
}
