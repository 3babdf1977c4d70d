package http

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/sluice/sluice/transfer/remote"
)

// maxText bounds what is kept of a heading, a link's text or a row.
const maxText = 1024

// An indexPage reads one page of a directory's index. Each link to a child of the
// directory is an entry, and the rest of its row may give its kind, time and size.
type indexPage struct {
	dir, url *url.URL
	rawNames bool // Its links are not percent-encoded.

	// What the page has shown so far.
	next            []*url.URL // links to the next page
	otherPages      []*url.URL // links to pages by their numbers
	scriptLinks     map[string]bool
	namesItself     bool // A heading names the directory.
	standardHeading bool
	linksToParent   bool
	notice          string // a heading that announces trouble
	hasLoginForm    bool
	hasText         bool
	statedTotal     int
	opened, closed  bool // It has had the start, or the end, of <html> or <body>.

	// Where the parser is.
	each      func(indexEntry) error
	row       indexRow
	link      *indexLink
	heading   []byte
	inHeading bool
	inPre     bool
	inCode    bool // within <script> or <style>
	openLists int  // <pre>, <table> and the like
	endsInTag bool
}

type indexLink struct {
	href, rel string
	text      []byte
}

var nextInHeader = regexp.MustCompile(`<([^>]*)>[^<]*\brel="?next\b`)

func newIndexPage(dir, page *url.URL, header http.Header) *indexPage {
	p := &indexPage{dir: dir, url: page, rawNames: usesRawNames(header.Get("Server")), scriptLinks: map[string]bool{}}
	if baseName(page) == baseName(dir) {
		p.url = asDirectory(page)
	}
	if match := nextInHeader.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); match != nil {
		p.next = append(p.next, resolveLink(p.url, match[1], false))
	}
	return p
}

// identifiesItself says whether the page has a mark of being this directory's index.
func (p *indexPage) identifiesItself() bool {
	return p.namesItself || p.standardHeading || p.linksToParent
}

// refusal says why the page, as far as it has been read, is no index.
func (p *indexPage) refusal() error {
	switch {
	case p.hasLoginForm:
		return loginPage(p.url)
	case p.notice != "":
		return noticeError(p.url, p.notice)
	}
	return nil
}

// cutOff says whether a page that has been read ends in the middle of its entries.
func (p *indexPage) cutOff() bool {
	return !p.closed && (p.openLists > 0 || p.link != nil || p.endsInTag)
}

func (p *indexPage) parse(text io.Reader, each func(indexEntry) error) error {
	p.each = each
	tokens := html.NewTokenizer(text)
	tokens.SetMaxBuf(1 << 20)
	for {
		var err error
		switch tokens.Next() {
		case html.ErrorToken:
			if !errors.Is(tokens.Err(), io.EOF) {
				return tokens.Err()
			}
			p.endsInTag = len(tokens.Raw()) > 0
			if p.cutOff() {
				return nil // The last row may have lost some digits of its size.
			}
			return p.endRow()
		case html.TextToken:
			err = p.text(tokens.Text())
		case html.StartTagToken, html.SelfClosingTagToken:
			err = p.startTag(tokens.Token())
		case html.EndTagToken:
			name, _ := tokens.TagName()
			err = p.endTag(string(name))
		}
		if err != nil {
			return err
		}
	}
}

var statedTotal = regexp.MustCompile(`(?i)\b(?:showing|displaying)\b[^.]{0,40}?\d\D{0,12} of (\d[\d,]*)`)

func (p *indexPage) text(text []byte) error {
	if p.inCode {
		return nil
	}
	if p.inHeading {
		p.heading = appendText(p.heading, text)
	}
	if p.link != nil {
		p.link.text = appendText(p.link.text, text)
		return nil
	}
	p.hasText = p.hasText || len(bytes.TrimSpace(text)) > 0
	if bytes.Contains(text, []byte(" of ")) {
		if match := statedTotal.FindSubmatch(text); match != nil {
			p.statedTotal, _ = strconv.Atoi(strings.ReplaceAll(string(match[1]), ",", ""))
		}
	}
	// Within <pre>, each line is a row.
	line, _, lineEnds := bytes.Cut(text, []byte("\n"))
	if !p.inPre || !lineEnds {
		p.row.addText(text)
		return nil
	}
	p.row.addText(line)
	err := p.endRow()
	p.row.addText(text[bytes.LastIndexByte(text, '\n')+1:])
	return err
}

func appendText(kept, text []byte) []byte {
	return append(kept, text[:min(len(text), max(0, maxText-len(kept)))]...)
}

func (p *indexPage) startTag(tag html.Token) error {
	switch tag.Data {
	case "a":
		err := p.endLink()
		p.link = &indexLink{href: attribute(tag, "href"), rel: strings.ToLower(attribute(tag, "rel"))}
		return err
	case "link":
		if strings.EqualFold(attribute(tag, "rel"), "next") {
			p.next = append(p.next, resolveLink(p.url, attribute(tag, "href"), false))
		}
	case "img":
		p.row.addIcon(attribute(tag, "alt"))
	case "input":
		p.hasLoginForm = p.hasLoginForm || strings.EqualFold(attribute(tag, "type"), "password")
	case "title", "h1", "h2":
		p.inHeading = true
	case "script", "style":
		p.inCode = true
	case "html", "body":
		p.opened = true
	case "pre", "table", "ul", "ol":
		p.inPre = tag.Data == "pre"
		p.openLists++
		return p.endRow()
	case "tr", "li", "br":
		return p.endRow()
	}
	return nil
}

func (p *indexPage) endTag(name string) error {
	switch name {
	case "a":
		return p.endLink()
	case "title", "h1", "h2":
		p.endHeading()
	case "script", "style":
		p.inCode = false
	case "html", "body":
		p.closed = true
		return p.endRow()
	case "pre", "table", "ul", "ol":
		p.inPre = false
		p.openLists = max(0, p.openLists-1)
		return p.endRow()
	case "tr", "li":
		return p.endRow()
	}
	return nil
}

func attribute(tag html.Token, name string) string {
	for _, a := range tag.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (p *indexPage) endHeading() {
	heading := strings.Join(strings.Fields(string(p.heading)), " ")
	p.heading = p.heading[:0]
	p.inHeading = false
	// The directory's name may itself sound like a notice.
	before, namesDir := strings.CutSuffix(strings.TrimRight(heading, "/ "), baseName(p.dir))
	namesDir = namesDir && (baseName(p.dir) != "" || strings.HasSuffix(heading, "/")) &&
		(before == "" || strings.HasSuffix(before, "/") || strings.HasSuffix(before, " ") || baseName(p.dir) == "")
	switch {
	case indexHeading.MatchString(heading):
		p.standardHeading = true
	case namesDir && (endsWithPath(heading, p.dir.Path) || !isNotice(before)):
		p.namesItself = true
	case isNotice(heading) && !p.standardHeading: // Below a real index, a README may say anything.
		p.notice = heading
	case len(p.dir.Path) > 1 && strings.Contains(heading, strings.TrimSuffix(p.dir.Path, "/")):
		p.namesItself = true
	}
}

var (
	nextText   = regexp.MustCompile(`(?i)^(?:[>»›→\s]+|(?:next|older|(?:load |show )?more)(?: \w+)?[>»›→.…\s]*)$`)
	pageNumber = regexp.MustCompile(`^\d+$`)
	pagingKey  = regexp.MustCompile(`(?i)(?:^|[&;])(?:p|pg|page\w*|offset|start\w*|skip|from|after|marker|cursor|[\w-]*token)=`)
)

// endLink decides whether the link that has just ended is an entry, another page, or neither.
func (p *indexPage) endLink() error {
	link := p.link
	p.link = nil
	if link == nil || strings.HasPrefix(link.href, "#") || link.href == "" {
		return nil
	}
	text := strings.TrimSpace(string(link.text))
	target := resolveLink(p.url, link.href, p.rawNames)
	name, hasSlash, isChild := childOf(p.dir, target)
	showsName := isChild && strings.TrimSuffix(text, "/") == name
	isPage := isChild && (pageName.MatchString(name) || scriptName.MatchString(name))
	within := target.Host == p.dir.Host && strings.HasPrefix(target.Path+"/", p.dir.Path)
	mayBePaging := within && !showsName && (!isChild || isPage)
	switch {
	case slices.Contains(strings.Fields(link.rel), "next"), mayBePaging && nextText.MatchString(text):
		p.next = append(p.next, target)
	case mayBePaging && (pageNumber.MatchString(text) || pagingKey.MatchString(target.RawQuery) && !isSortLink(target)):
		p.otherPages = append(p.otherPages, target)
	case isPage && !showsName && target.RawQuery != "":
		p.scriptLinks[target.RequestURI()] = true
	case mayBePaging && isPage && (name == baseName(p.url) || link.rel == "prev"):
	case !isChild:
		isParent := path.Clean(target.Path) == path.Dir(path.Clean(p.dir.Path)) && target.Host == p.dir.Host
		// Any page may link to the site's front page.
		p.linksToParent = p.linksToParent || isParent && (target.Path != "/" || parentText.MatchString(text))
	case name != p.row.name: // An icon and a name may both link to the same file.
		if p.row.name != "" {
			if err := p.endRow(); err != nil {
				return err
			}
		}
		p.row.name = name
		p.row.hasSlash = hasSlash
		p.row.isDir = p.row.isDir || strings.HasSuffix(text, "/")
	}
	return nil
}

var (
	parentText = regexp.MustCompile(`(?i)^\.\./?$|parent`)
	sortKey    = regexp.MustCompile(`(?i)(?:^|[&;])(?:c|o|sort\w*|order\w*)=`)
)

func isSortLink(link *url.URL) bool { return sortKey.MatchString(link.RawQuery) }

func (p *indexPage) endRow() error {
	row := p.row
	p.row = indexRow{before: row.before[:0], after: row.after[:0]}
	if row.name == "" {
		return nil
	}
	return p.each(row.entry())
}

// resolveLink returns where a link on a page leads. A raw link is a path with nothing escaped.
func resolveLink(page *url.URL, href string, raw bool) *url.URL {
	link, err := url.Parse(strings.TrimSpace(href))
	if raw || err != nil { // Some pages leave a "%" unescaped.
		link = &url.URL{Path: href}
	}
	return page.ResolveReference(link)
}

// childOf says whether target is directly in dir, whose path ends in a slash.
func childOf(dir, target *url.URL) (name string, hasSlash, ok bool) {
	name, below := strings.CutPrefix(target.Path, dir.Path)
	name, hasSlash = strings.CutSuffix(strings.TrimLeft(name, "/"), "/")
	return name, hasSlash, below && strings.EqualFold(target.Hostname(), dir.Hostname()) && remote.IsName(name)
}
