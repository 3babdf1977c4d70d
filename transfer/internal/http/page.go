package http

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// pageSample is how much of a web page is read to see what it is.
const pageSample = 32 << 10

var (
	errIndex = errors.New("this is a directory's index page, not a file: give it as a source, with a final slash")

	markup        = regexp.MustCompile(`(?is)^\x{feff}?(?:\s|<!--.*?-->|<\?.*?\?>)*<(?:!doctype html|html|head|body|title|form|script|meta|h1|p|a|div|br|b|center)[\s>]`)
	indexTitle    = regexp.MustCompile(`(?i)<title>\s*(?:index of|directory listing for) /`)
	passwordField = regexp.MustCompile(`(?i)<input[^>]*type\s*=\s*["']?password`)
	pageName      = regexp.MustCompile(`(?i)\.(?:[sx]?html?)$`)
	scriptName    = regexp.MustCompile(`(?i)\.(?:php|aspx?|jsp|cgi)$`)
	extension     = regexp.MustCompile(`\.\d*[A-Za-z]\w*$`)
)

func isHTML(response *http.Response) bool {
	kind := strings.ToLower(response.Header.Get("Content-Type"))
	return strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "application/xhtml")
}

func isIndexError(err error) bool { return errors.Is(err, errIndex) }

// refusePage refuses a login, error or index page that stands in for the file
// that was asked for. Pages that are themselves the data pass, and so does data
// that a careless server labels as HTML.
func refusePage(asked *url.URL, response *http.Response, body *remote.Body) error {
	final, name := response.Request.URL, baseName(asked)
	moved := baseName(final) != name
	if !isHTML(response) || pageName.MatchString(name) && !moved && !isDirectory(final) {
		return nil
	}
	sample, err := io.ReadAll(io.LimitReader(body.ReadCloser, pageSample))
	if err != nil {
		return err
	}
	body.ReadCloser = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(sample), body.ReadCloser), body.ReadCloser}

	mayBePage := pageName.MatchString(name) || !moved && (scriptName.MatchString(name) || !extension.MatchString(name))
	switch {
	case passwordField.Match(sample) && markup.Match(sample):
		return loginPage(final)
	case gainedSlash(asked, final) || indexTitle.Match(sample) && !moved:
		return &remote.Error{Kind: remote.Unusable, Err: errIndex}
	case !mayBePage && markup.Match(sample):
		return otherPage(final)
	}
	return nil
}

func otherPage(u *url.URL) error {
	return remote.Errorf(remote.Unusable,
		"the server sent the web page %s instead: it may want a login, from ~/.netrc, or the data may have moved", place(u))
}

func loginPage(u *url.URL) error {
	return remote.Errorf(remote.Unusable, "the server sent the login page %s: add a login for %s to ~/.netrc, or use a token", place(u), u.Hostname())
}
