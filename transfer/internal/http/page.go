package http

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/transfer/remote"
)

// Servers often answer 200 with a login form, an error or a warning in place of a
// file, under any Content-Type. This file tells such pages from data by their first bytes.

const (
	// firstLook is how much of every file is looked at.
	firstLook = 256
	// pageSample is how much is looked at if the first look shows that it may be a page.
	pageSample = 32 << 10
	// maxMessage is the size of the longest answer that is taken for a bare error message.
	maxMessage = 2 << 10
)

var errIndexPage = errors.New("this is a directory's index page, not a file: give it as a source, with a final slash")

const markupPrologue = `(?is)^\x{feff}?(?:\s|<!--.*?-->|<\?.*?\?>)*`

// What an answer holds.
var (
	htmlDocument = regexp.MustCompile(markupPrologue + `<(?:!doctype\s+html|html|head|body|title)[\s>]`)
	htmlFragment = regexp.MustCompile(markupPrologue +
		`<(?:form|script|style|meta|link|h[1-4]|p|a|div|span|br|b|center|font|pre)[\s>/]`)
	xmlError      = regexp.MustCompile(markupPrologue + `<(?:\w+:)?(?:errors?|(?:service)?exception(?:report)?)[\s>]`)
	passwordField = regexp.MustCompile(`(?i)<input[^>]*type\s*=\s*["']?password`)
	headingTag    = regexp.MustCompile(`(?is)<(?:title|h1)(?:\s[^>]*)?>(.*?)</(?:title|h1)>`)
	anyTag        = regexp.MustCompile(`<[^>]*>`)
)

// What a heading or a message says.
var (
	indexHeading = regexp.MustCompile(`(?i)^(?:index|(?:directory )?listing|contents) (?:of|for):? /`)
	busyNotice   = regexp.MustCompile(`(?i)too many (?:requests|connections)|rate.?limit|slow down|` +
		`server (?:is )?(?:too )?busy`)
	errorNotice = regexp.MustCompile(`(?i)^\W*(?:(?:an? )?(?:\w+ )?error|warning|fatal|exception|oops|sorry)` +
		`(?:\s*[:!.-]|\s+\d|\s+occurred|\W*$)|` +
		`\b[45]\d\d\b\W+(?:error|forbidden|unauthorized|bad |internal|service|gateway)|not found\W*$|` +
		`(?:under|for|scheduled|site|system|server|service) maintenance|` +
		`^maintenance\W*$|maintenance (?:mode|page|in progress)|` +
		`(?:service|temporarily|currently) (?:unavailable|down|offline)|access denied|internal server error|` +
		`connection (?:failed|refused)|session (?:has )?expired|quota exceeded|virus scan warning|` +
		`^just a moment|^(?:please )?(?:log|sign).?in\b|try again later`)
)

// What a name says of its file.
var (
	pageName   = regexp.MustCompile(`(?i)\.[sx]?html?$`)
	scriptName = regexp.MustCompile(`(?i)\.(?:php|aspx?|jsp|cgi)$`)
	// Files of these kinds may begin like a page, or hold an error as their data.
	markupName = regexp.MustCompile(`(?i)\.(?:md|markdown|xml|xslt?|xls|doc|json|log|err|out|` +
		`te?mpl(?:ate)?|tpl|j2|jinja2?|erb|ejs|hbs|vue|svelte)$`)
	binaryName = regexp.MustCompile(`(?i)\.(?:nc4?|h5|hdf5?|fits?|gri?b2?|root|bam|cram|parquet|np[yz]|` +
		`tiff?|png|jpe?g|pdf|t?gz|bz2|xz|zst|zip|tar)$`)
	extension = regexp.MustCompile(`\.\d*[A-Za-z]\w*$`)
)

func labelledHTML(header http.Header) bool {
	kind := strings.ToLower(header.Get("Content-Type"))
	return strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "application/xhtml")
}

// refusePage refuses a login, error, warning or index page that stands in for
// the file that was asked for. Pages that are themselves the data pass, and so
// does data that a careless server labels as HTML.
func refusePage(r remote.Request, response *http.Response, body *remote.Body) error {
	sample, err := sampleIfText(response.Header, body)
	if err != nil || sample == nil {
		return err
	}
	a := textAnswer{
		header: response.Header, asked: r.URL, final: response.Request.URL,
		name: cmp.Or(r.Name, baseName(r.URL)), text: sample,
	}
	if !extension.MatchString(a.name) || scriptName.MatchString(a.name) {
		a.name = cmp.Or(filename(a.header), a.name)
	}
	if htmlDocument.Match(sample) || htmlFragment.Match(sample) && (labelledHTML(a.header) || !a.stored()) {
		return a.judgePage()
	}
	return a.judgeMessage()
}

// sampleIfText returns the start of a body that may be a page or a message, and otherwise nil. It consumes nothing.
func sampleIfText(header http.Header, body *remote.Body) ([]byte, error) {
	source, ok := body.ReadCloser.(peeker)
	if !ok {
		buffered := bufferedBody{bufio.NewReaderSize(body.ReadCloser, pageSample), body.ReadCloser}
		body.ReadCloser, source = buffered, buffered
	}
	sample, err := source.Peek(firstLook)
	text := bytes.TrimLeft(sample, "\ufeff \t\r\n")
	mayBeMarkup := len(text) == 0 || text[0] == '<'
	mayBeMessage := body.Size <= maxMessage && bytes.IndexByte(text, 0) < 0
	switch {
	case err != nil: // There is no more.
	case mayBeMarkup || labelledHTML(header):
		sample, err = source.Peek(pageSample)
	case mayBeMessage:
		sample, err = source.Peek(maxMessage + 1)
	default:
		return nil, nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if labelledHTML(header) && header.Get("Content-Encoding") == "gzip" {
		if unpacker, err := gzip.NewReader(bytes.NewReader(sample)); err == nil {
			sample, _ = io.ReadAll(io.LimitReader(unpacker, pageSample)) // The sample may end anywhere.
		}
	}
	return sample, nil
}

// A peeker shows its next n bytes and leaves them to be read. With fewer, it says why.
type peeker interface{ Peek(n int) ([]byte, error) }

type bufferedBody struct {
	*bufio.Reader
	io.Closer
}

// A textAnswer is an answer that may not be the file.
type textAnswer struct {
	header       http.Header
	asked, final *url.URL
	name         string // what the job would know the file as
	text         []byte
}

// moved says that a redirect has led to another name.
func (a textAnswer) moved() bool { return baseName(a.final) != baseName(a.asked) }

// stored says that the server has a file under the name that was asked for. What a program makes up has no time.
func (a textAnswer) stored() bool {
	return !a.moved() && (a.header.Get("Last-Modified") != "" || a.header.Get("Etag") != "" && !labelledHTML(a.header))
}

// judgePage decides whether an answer in HTML is the file.
func (a textAnswer) judgePage() error {
	namedAsPage := pageName.MatchString(a.name)
	if namedAsPage && !isDirectory(a.final) && !a.moved() && version(a.header) != "" {
		return nil
	}
	var headings []string
	for _, match := range headingTag.FindAllSubmatch(a.text, 2) {
		headings = append(headings, plainText(match[1]))
	}
	if len(headings) == 0 {
		headings = []string{plainText(a.text[:min(len(a.text), maxMessage)])}
	}
	if passwordField.Match(a.text) && (!namedAsPage || a.moved()) {
		return loginPage(a.final)
	}
	for _, heading := range headings {
		isIndex := indexHeading.MatchString(heading) || endsWithPath(heading, a.asked.Path)
		if gainedSlash(a.asked, a.final) || isIndex && !a.moved() && !namedAsPage {
			return &remote.Error{Kind: remote.Unusable, Err: errIndexPage}
		}
	}
	for _, heading := range headings {
		if isNotice(heading) && len(a.text) < pageSample { // A long page is more likely an article about errors.
			return a.notice(heading)
		}
	}
	nameAllowsPage := scriptName.MatchString(a.name) || !extension.MatchString(a.name) ||
		markupName.MatchString(a.name) && !labelledHTML(a.header)
	if namedAsPage || nameAllowsPage && (!a.moved() || filename(a.header) != "") {
		return nil
	}
	return otherPage(a.final)
}

// judgeMessage decides whether a short answer in JSON, XML or plain text is the file.
func (a textAnswer) judgeMessage() error {
	if len(a.text) > maxMessage || !utf8.Valid(a.text) {
		return nil
	}
	text := plainText(a.text)
	structured := xmlError.Match(a.text) || isJSONError(a.text)
	mayBeARecord := a.stored() && (markupName.MatchString(a.name) || !extension.MatchString(a.name))
	switch {
	case structured && !mayBeARecord:
		return a.notice(text)
	case a.stored() && !binaryName.MatchString(a.name), bytes.ContainsAny(a.text[:min(1, len(a.text))], "<{["):
		return nil
	}
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(a.text), []byte("\n"))
	if isNotice(plainText(firstLine)) {
		return a.notice(text)
	}
	return nil
}

// isJSONError recognises an object that reports an error and holds little else.
func isJSONError(text []byte) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || len(fields) > 6 {
		return false
	}
	for key, value := range fields {
		switch strings.ToLower(key) + "=" + strings.ToLower(string(value)) {
		case `status="error"`, `success=false`:
			return true
		}
		// A number may be a measurement's error, and null, "" and [] say that there is none.
		isText := len(value) > 2 && bytes.ContainsAny(value[:1], `"{[`) && !bytes.ContainsAny(value[1:2], "-0123456789")
		if isText && (strings.EqualFold(key, "error") || strings.EqualFold(key, "errors")) {
			return true
		}
	}
	return false
}

func isNotice(text string) bool { return busyNotice.MatchString(text) || errorNotice.MatchString(text) }

func (a textAnswer) notice(text string) error {
	refusal := &remote.Error{Kind: remote.Unusable, RetryAfter: retryAfter(a.header), Err: noticeError(a.final, text)}
	if a.moved() && busyNotice.MatchString(text) {
		refusal.Kind = remote.Busy
	}
	return refusal
}

// noticeError quotes only the words that were recognised, since the rest could repeat a secret.
func noticeError(page *url.URL, text string) error {
	words := cmp.Or(busyNotice.FindString(text), errorNotice.FindString(text), "error")
	return remote.Errorf(remote.Unusable,
		"the server sent a notice (%q) from %s in place of the data: look at it in a browser",
		words, withoutSecrets(page))
}

// plainText returns markup without its tags, on one line.
func plainText(markup []byte) string {
	text := html.UnescapeString(string(anyTag.ReplaceAll(markup, []byte(" "))))
	return strings.Join(strings.Fields(text), " ")
}

// endsWithPath says whether a heading ends with a path, as that of a directory's index does.
func endsWithPath(heading, path string) bool {
	rest, found := strings.CutSuffix(strings.TrimRight(heading, "/"), strings.TrimRight(path, "/"))
	return found && len(path) > 1 && !isNotice(strings.TrimRight(rest, ": "))
}

func otherPage(u *url.URL) error {
	return remote.Errorf(remote.Unusable,
		"the server sent the web page %s instead: the data may have moved, or it may want a login, %s",
		withoutSecrets(u), remote.WhereLoginsGo)
}

func loginPage(u *url.URL) error {
	return remote.Errorf(remote.Unusable,
		"the server sent the login page %s: give a token or a login for %s, %s",
		withoutSecrets(u), u.Hostname(), remote.WhereLoginsGo)
}
