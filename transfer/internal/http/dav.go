package http

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A davConn lists with PROPFIND, and can make directories and rename.
type davConn struct{ *conn }

const wantedProperties = xml.Header +
	`<propfind xmlns="DAV:"><prop><resourcetype/><getcontentlength/><getlastmodified/><getetag/></prop></propfind>`

// Stat implements remote.Conn.
func (c davConn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	response, err := c.propfind(ctx, u, false)
	if err != nil {
		return remote.Entry{}, err
	}
	defer response.Body.Close()
	var entry remote.Entry
	err = readMultistatus(response.Body, func(r resource) error {
		entry = r.entry(baseName(u))
		if status := r.failure(); status != 0 {
			return &remote.Error{Kind: kindOf(status), Err: statusError(status)}
		}
		return nil
	})
	if errors.Is(err, errNoResources) {
		err = remote.Errorf(remote.Missing, "the server knows of no such file")
	}
	return entry, err
}

// List implements remote.Conn.
func (c davConn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	response, err := c.propfind(ctx, asDirectory(dir), true)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	listed := asDirectory(response.Request.URL)
	rawNames := usesRawNames(response.Header.Get("Server"))
	return readMultistatus(response.Body, func(r resource) error {
		target := resolveLink(listed, r.Href, rawNames)
		name, hasSlash, isChild := childOf(listed, target)
		switch status := r.failure(); {
		case isChild && status == http.StatusNotFound:
			// It may be a broken link. Asking for it will fail, in plain view.
			return each(remote.Entry{Name: name, Dir: hasSlash, Size: model.UnknownSize})
		case status != 0:
			return remote.Errorf(kindOf(status),
				"the listing is not whole: it has %w for %q", statusError(status), target.Path)
		case isChild:
			return each(r.entry(name))
		case asDirectory(target).Path != listed.Path:
			return remote.Errorf(remote.Unusable,
				"the server lists %q, which is not in this directory", model.Redact(r.Href))
		case !r.entry("").Dir:
			return remote.Errorf(remote.Unusable, "this is a file, not a directory")
		}
		return nil
	})
}

func (c davConn) propfind(ctx context.Context, u *url.URL, withChildren bool) (*http.Response, error) {
	r := request{
		method: "PROPFIND", url: u, header: http.Header{"Depth": {"0"}, "Content-Type": {"application/xml"}},
		content: io.NewSectionReader(strings.NewReader(wantedProperties), 0, int64(len(wantedProperties))),
	}
	if withChildren {
		r.header.Set("Depth", "1")
		r.checkRedirect = refusePartialListing
	}
	response, err := c.do(ctx, r)
	if errors.Is(err, statusError(http.StatusMethodNotAllowed)) || errors.Is(err, statusError(http.StatusNotImplemented)) {
		return nil, fmt.Errorf("%w: the server does not offer WebDAV here; try http:// or https://", err)
	}
	if err == nil && response.StatusCode != http.StatusMultiStatus {
		response.Body.Close()
		return nil, remote.Errorf(remote.Unusable, "the server sent %s in place of a WebDAV listing: it may want a login",
			withoutSecrets(response.Request.URL))
	}
	return response, err
}

// A resource is one response in a multistatus answer (RFC 4918).
type resource struct {
	Href   string `xml:"href"`
	Status string `xml:"status"`
	// Properties come in groups, by their status. Those that the resource lacks are empty.
	Groups []struct {
		Status     string    `xml:"status"`
		Collection *struct{} `xml:"prop>resourcetype>collection"`
		Length     string    `xml:"prop>getcontentlength"`
		Modified   string    `xml:"prop>getlastmodified"`
		Tag        string    `xml:"prop>getetag"`
	} `xml:"propstat"`
}

var errNoResources = remote.Errorf(remote.Faulty, "the WebDAV listing is empty, without even the directory itself")

func readMultistatus(body io.Reader, each func(resource) error) error {
	decoder := xml.NewDecoder(body)
	decoder.CharsetReader = charset.NewReaderLabel
	atEnd := errNoResources
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return atEnd
		}
		if err != nil {
			return fmt.Errorf("read the WebDAV listing: %w", err)
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "response" {
			continue
		}
		var r resource
		if err := decoder.DecodeElement(&r, &start); err != nil {
			return fmt.Errorf("read the WebDAV listing: %w", err)
		}
		atEnd = nil
		if err := each(r); err != nil {
			return err
		}
	}
}

// failure returns the status with which the server has failed to describe r, or zero.
func (r resource) failure() int {
	failure := statusCode(r.Status)
	if failure >= http.StatusMultipleChoices {
		return failure
	}
	failure = 0
	for _, group := range r.Groups {
		status := statusCode(group.Status)
		if status < http.StatusMultipleChoices {
			return 0
		}
		failure = max(failure, status)
	}
	return failure
}

// statusCode reads a line such as "HTTP/1.1 200 OK", and returns zero for anything else.
func statusCode(line string) (code int) {
	if words := strings.Fields(line); len(words) > 1 {
		code, _ = strconv.Atoi(words[1])
	}
	return code
}

func (r resource) entry(name string) remote.Entry {
	entry := remote.Entry{Name: name, Size: model.UnknownSize}
	// If the server has withheld the type, a final slash still shows a directory.
	entry.Dir = strings.HasSuffix(strings.TrimSpace(r.Href), "/")
	for _, group := range r.Groups {
		entry.Dir = entry.Dir || group.Collection != nil
		entry.Size = max(entry.Size, parseSize(group.Length))
		if modified, err := http.ParseTime(strings.TrimSpace(group.Modified)); err == nil {
			entry.ModTime = modified
		}
		if group.Tag != "" {
			entry.Tag = strings.TrimPrefix(group.Tag, "W/") // Apache calls a tag weak only for its first second.
		}
	}
	return entry
}
