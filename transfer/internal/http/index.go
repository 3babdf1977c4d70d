package http

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	header := http.Header{"Accept": {"text/html"}, "Accept-Encoding": {"gzip"}}
	response, err := c.do(ctx, request{method: http.MethodGet, url: asDirectory(dir), header: header})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !isHTML(response) {
		return remote.Errorf(remote.Unusable, "the server has no index page for this directory: name its files with --list, or try dav:// or s3://")
	}
	var page io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		if page, err = gzip.NewReader(page); err != nil {
			return err
		}
	}
	final, found := response.Request.URL, false
	err = readIndex(page, final, func(entry remote.Entry) error { found = true; return each(entry) })
	if err == nil && !found && baseName(final) != baseName(dir) {
		return otherPage(final)
	}
	return err
}

// readIndex takes each link to a child of the page's own directory for an
// entry, and the text after it, to the end of the row, for its time and size.
func readIndex(page io.Reader, base *url.URL, each func(remote.Entry) error) error {
	tokens := html.NewTokenizer(page)
	tokens.SetMaxBuf(1 << 20)
	var (
		row         indexRow
		last        string
		inLink, pre bool
	)
	endRow := func() error {
		entry := row.described()
		row = indexRow{details: row.details[:0]}
		if entry.Name == "" || entry.Name == last {
			return nil
		}
		last = entry.Name
		return each(entry)
	}
	for {
		var err error
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			if err := tokens.Err(); !errors.Is(err, io.EOF) {
				return err
			}
			return endRow()
		case html.TextToken:
			if text := tokens.Text(); !inLink && row.Name != "" {
				line, _, ended := bytes.Cut(text, []byte("\n"))
				if ended = ended && pre; ended {
					text = line
				}
				if row.note(text); ended {
					err = endRow()
				}
			}
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			opens := kind != html.EndTagToken
			switch name, _ := tokens.TagName(); string(name) {
			case "a":
				if inLink = opens; !opens {
					break
				}
				// An icon and a name may both link to the same file.
				if entry, ok := child(base, attribute(tokens, "href")); ok && entry.Name != row.Name {
					err = endRow()
					row.Entry = entry
				}
			case "pre":
				pre = opens
			case "tr", "li":
				err = endRow()
			case "input":
				if strings.EqualFold(attribute(tokens, "type"), "password") {
					return loginPage(base)
				}
			}
		}
		if err != nil {
			return err
		}
	}
}

func attribute(tokens *html.Tokenizer, name string) string {
	for more := true; more; {
		var key, value []byte
		if key, value, more = tokens.TagAttr(); string(key) == name {
			return string(value)
		}
	}
	return ""
}

// child reads a link, and says whether it leads to something directly in base's directory.
func child(base *url.URL, href string) (remote.Entry, bool) {
	link, err := url.Parse(strings.TrimSpace(href))
	if err != nil {
		link = &url.URL{Path: href} // a "%" that nobody escaped
	}
	if link.Path == "" {
		return remote.Entry{}, false
	}
	link = base.ResolveReference(link)
	name, below := strings.CutPrefix(link.Path, base.Path[:strings.LastIndexByte(base.Path, '/')+1])
	name, dir := strings.CutSuffix(name, "/")
	ok := below && strings.EqualFold(link.Hostname(), base.Hostname()) && remote.IsName(name)
	return remote.Entry{Name: name, Dir: dir, Size: model.UnknownSize}, ok
}

type indexRow struct {
	remote.Entry
	details []byte
}

func (r *indexRow) note(text []byte) {
	if len(r.details) < 1024 {
		r.details = append(append(r.details, ' '), text...)
	}
}

// As nginx, Apache and lighttpd write them.
var indexTimes = []string{"02-Jan-2006 15:04", "2006-01-02 15:04", "2006-01-02 15:04:05", "2006-Jan-02 15:04:05"}

// described fills in the time, and the size if it is exact, which "1.2M" and "12 kB" are not.
func (r *indexRow) described() remote.Entry {
	entry, words := r.Entry, strings.Fields(string(r.details))
	if len(words) < 3 {
		return entry
	}
	for _, layout := range indexTimes {
		if t, err := time.Parse(layout, words[0]+" "+words[1]); err == nil {
			entry.ModTime = t
			if size, err := strconv.ParseUint(words[2], 10, 62); err == nil && len(words) == 3 && !entry.Dir {
				entry.Size = model.Bytes(size)
			}
			break
		}
	}
	return entry
}
