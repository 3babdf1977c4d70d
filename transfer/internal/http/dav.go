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

func (c davConn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	var entry remote.Entry
	found := false
	err := c.propfind(ctx, u, "0", func(_ *url.URL, r resource) error {
		entry, found = r.entry(baseName(u)), true
		return nil
	})
	if err == nil && !found {
		err = remote.Errorf(remote.Missing, "the server knows of no such file")
	}
	return entry, err
}

func (c davConn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	return c.propfind(ctx, asDirectory(dir), "1", func(base *url.URL, r resource) error {
		if entry, ok := child(asDirectory(base), r.Href); ok {
			return each(r.entry(entry.Name))
		}
		if self, err := base.Parse(r.Href); err != nil || asDirectory(self).Path != asDirectory(base).Path {
			return remote.Errorf(remote.Unusable, "the server lists %q, which is not in this directory", model.Redact(r.Href))
		}
		if !r.entry("").Dir {
			return remote.Errorf(remote.Unusable, "this is a file, not a directory")
		}
		return nil
	})
}

func (c davConn) propfind(ctx context.Context, u *url.URL, depth string, each func(base *url.URL, r resource) error) error {
	response, err := c.do(ctx, request{
		method: "PROPFIND", url: u, header: http.Header{"Depth": {depth}, "Content-Type": {"application/xml"}},
		content: io.NewSectionReader(strings.NewReader(wantedProperties), 0, int64(len(wantedProperties))),
	})
	if errors.Is(err, status(http.StatusMethodNotAllowed)) || errors.Is(err, status(http.StatusNotImplemented)) {
		return fmt.Errorf("%w: the server does not offer WebDAV here; try http:// or https://", err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusMultiStatus {
		return remote.Errorf(remote.Unusable, "the server sent %s in place of a WebDAV listing: it may want a login", place(response.Request.URL))
	}
	return readMultistatus(response.Body, func(r resource) error { return each(response.Request.URL, r) })
}

type resource struct {
	Href string `xml:"href"`
	// Properties that a resource lacks come in a group of their own, empty.
	Groups []struct {
		Collection *struct{} `xml:"resourcetype>collection"`
		Length     string    `xml:"getcontentlength"`
		Modified   string    `xml:"getlastmodified"`
		Tag        string    `xml:"getetag"`
	} `xml:"propstat>prop"`
}

func readMultistatus(body io.Reader, each func(resource) error) error {
	decoder := xml.NewDecoder(body)
	decoder.CharsetReader = charset.NewReaderLabel
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the WebDAV listing: %w", err)
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "response" {
			var r resource
			if err := decoder.DecodeElement(&r, &start); err != nil {
				return fmt.Errorf("read the WebDAV listing: %w", err)
			}
			if len(r.Groups) == 0 {
				continue // only a status, for something that has gone
			}
			if err := each(r); err != nil {
				return err
			}
		}
	}
}

func (r resource) entry(name string) remote.Entry {
	entry := remote.Entry{Name: name, Size: model.UnknownSize}
	for _, g := range r.Groups {
		entry.Dir = entry.Dir || g.Collection != nil
		if size, err := strconv.ParseUint(strings.TrimSpace(g.Length), 10, 62); err == nil {
			entry.Size = model.Bytes(size)
		}
		if t, err := http.ParseTime(strings.TrimSpace(g.Modified)); err == nil {
			entry.ModTime = t
		}
		if g.Tag != "" {
			entry.Tag = strings.TrimPrefix(g.Tag, "W/") // Apache's is weak for a second, and then is not
		}
	}
	return entry
}
