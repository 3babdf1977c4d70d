package http

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/sluice/sluice/transfer/remote"
)

// maxEmptyPages is how many pages in a row may add nothing to an index and still name a next one.
const maxEmptyPages = 10

// List implements remote.Conn. It returns nil only if it has reason to think that the listing is whole.
func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	catalog := threddsCatalogOf(dir)
	if strings.HasSuffix(dir.Path, ".xml") {
		catalog = dir // Only a catalogue names a directory so.
	}
	if catalog != nil {
		// A plain copy of a THREDDS server has its paths, but no catalogues.
		if err := c.listThredds(ctx, catalog, each); !errors.Is(err, errNoCatalog) {
			return err
		}
	}
	l := &indexListing{
		conn: c, asked: asDirectory(dir), each: each, styles: &c.server(dir).indexStyles,
		seed: maphash.MakeSeed(), seen: map[uint64]struct{}{},
	}
	if err := l.readPages(ctx); err != nil {
		return err
	}
	return l.resolveUnsure(ctx)
}

// An indexListing reads one directory from the pages of its index.
type indexListing struct {
	conn   *conn
	asked  *url.URL
	each   func(remote.Entry) error
	styles *indexStyles

	dir  *url.URL // where the first page says that the directory is
	seed maphash.Seed
	seen map[uint64]struct{} // the hashes of the names so far
	// unsure holds the entries that may be files or directories.
	unsure []remote.Entry
	// marksDirectories says that links to directories end in a slash. hidesDirectories says that some do not.
	marksDirectories, hidesDirectories bool
	// statedTotal is how many entries the index says that it has, if it says.
	statedTotal int
}

func (l *indexListing) readPages(ctx context.Context) error {
	queue := []*url.URL{l.asked}
	queued := map[string]bool{l.asked.RequestURI(): true}
	for emptyPages := 0; len(queue) > 0; queue = queue[1:] {
		before := len(l.seen)
		page, err := l.readPage(ctx, queue[0])
		if page == nil || err != nil {
			return err
		}
		emptyPages++
		more := page.next
		if len(l.seen) > before {
			emptyPages = 0
			more = append(more, page.otherPages...)
		}
		if emptyPages >= maxEmptyPages && len(page.next) > 0 {
			return incomplete("the index goes on from page to page with nothing new")
		}
		for _, link := range more {
			if !remote.SameServer(l.dir, link) {
				return incomplete("the index goes on at another server, " + link.Host)
			}
			if !queued[link.RequestURI()] {
				queued[link.RequestURI()] = true
				queue = append(queue, link)
			}
		}
	}
	if len(l.seen) < l.statedTotal {
		return incomplete("the index shows only some of its entries, and has no link to the rest")
	}
	return nil
}

func incomplete(reason string) error {
	return remote.Errorf(remote.Unusable, "%s, so files could be missed: name them in `lists`", reason)
}

// readPage passes on the entries of one page. It returns no page if that was a catalogue, and has been listed in full.
func (l *indexListing) readPage(ctx context.Context, u *url.URL) (*indexPage, error) {
	response, err := l.conn.do(ctx, request{
		method: http.MethodGet, url: u, checkRedirect: refusePartialListing,
		header: http.Header{"Accept": {"text/html"}, "Accept-Encoding": {"gzip"}},
	})
	if l.dir != nil && remote.Is(err, remote.Missing) {
		return nil, incomplete("a later page of the index is missing") // The directory itself is not.
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	final := response.Request.URL
	if l.dir == nil && baseName(final) == "catalog.html" {
		response.Body.Close()
		return nil, l.conn.listThredds(ctx, inDirectory(final, "catalog.xml"), l.each)
	}
	text, err := indexText(response)
	if err != nil {
		return nil, err
	}
	isFirst := l.dir == nil
	if isFirst {
		l.dir = directoryShown(onWire(l.asked), final)
		if l.dir == nil {
			return nil, otherPage(final)
		}
	}
	page := newIndexPage(l.dir, final, response.Header)
	above := l.styles.above(l.dir.Path)
	// A page must show that it is an index if the one above it did, or if a redirect has changed the name.
	mustProve := above.identifiesItself || baseName(l.dir) != baseName(l.asked)
	if err := l.parse(page, text, mustProve); err != nil {
		return nil, err
	}
	// Where only the closing of the connection ends a page, a cut looks the same.
	unframed := response.ContentLength < 0 && len(response.TransferEncoding) == 0 && response.ProtoMajor == 1
	if page.cutOff() || !page.closed && (above.closed || unframed && page.opened) {
		return nil, remote.Errorf(remote.Faulty, "the index page %s is cut off", withoutSecrets(final))
	}
	if isFirst && len(l.seen) == 0 && len(page.next) == 0 && page.hasText && !page.identifiesItself() {
		return nil, otherPage(final)
	}
	if len(page.scriptLinks) > 1 || len(page.scriptLinks) > 0 && len(l.seen) == 0 {
		return nil, incomplete("the page links to its files through a script")
	}
	l.styles.note(l.dir.Path, indexStyle{identifiesItself: page.identifiesItself(), closed: page.closed})
	l.statedTotal = max(l.statedTotal, page.statedTotal)
	if page.standardHeading && slashingServers.MatchString(response.Header.Get("Server")) {
		l.marksDirectories = true
	}
	return page, nil
}

// These servers' own indexes give every directory a final slash.
var slashingServers = regexp.MustCompile(`^(?:Apache|nginx|openresty|lighttpd|SimpleHTTP)`)

// indexText returns the text of an answer, if it is HTML.
func indexText(response *http.Response) (io.Reader, error) {
	var text io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		unpacked, err := gzip.NewReader(text)
		if err != nil {
			return nil, err
		}
		text = unpacked
	}
	buffered := bufio.NewReader(text)
	if !labelledHTML(response.Header) {
		start, err := buffered.Peek(firstLook)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if !htmlDocument.Match(start) {
			return nil, remote.Errorf(remote.Unusable,
				"the server has no index page for this directory: name its files in `lists`, or try dav:// or s3://")
		}
	}
	return buffered, nil
}

// directoryShown returns the directory whose index may be at final, where a request for asked has led.
// It is nil if that cannot be the directory that was asked for.
func directoryShown(asked, final *url.URL) *url.URL {
	switch {
	case baseName(final) == baseName(asked):
		return asDirectory(final)
	case isDirectory(final) && strings.HasPrefix(asked.Path, final.Path):
		return nil // A server that has lost a directory may send its visitors further up.
	case isDirectory(final):
		return final
	case path.Base(path.Dir(final.Path)) == path.Base(asked.Path):
		return inDirectory(final, "") // It is the directory's index.html.
	}
	return nil
}

// parse reads a page. It holds entries back until the page has shown what it is.
func (l *indexListing) parse(page *indexPage, text io.Reader, mustProve bool) error {
	var held []indexEntry
	err := page.parse(text, func(entry indexEntry) error {
		held = append(held, entry)
		if err := page.refusal(); err != nil || mustProve && !page.identifiesItself() {
			return err
		}
		err := l.add(held)
		held = held[:0]
		return err
	})
	if err != nil {
		return err
	}
	if err := page.refusal(); err != nil {
		return err
	}
	if mustProve && !page.identifiesItself() {
		return otherPage(page.url)
	}
	return l.add(held)
}

func (l *indexListing) add(entries []indexEntry) error {
	for _, entry := range entries {
		hash := maphash.String(l.seed, entry.Name)
		if _, repeated := l.seen[hash]; repeated {
			continue
		}
		l.seen[hash] = struct{}{}
		l.marksDirectories = l.marksDirectories || entry.hasSlash
		l.hidesDirectories = l.hidesDirectories || entry.Dir && !entry.hasSlash
		if !entry.Dir && !entry.isFile && !l.marksDirectories {
			l.unsure = append(l.unsure, entry.Entry)
			continue
		}
		if err := l.each(entry.Entry); err != nil {
			return err
		}
	}
	return nil
}

// resolveUnsure asks the server about the entries that the index left in doubt.
// A name with an extension is taken for a file's, unless the index has been found to hide directories.
func (l *indexListing) resolveUnsure(ctx context.Context) error {
	for _, withExtension := range []bool{false, true} {
		for i, entry := range l.unsure {
			trusted := !l.hidesDirectories && (l.marksDirectories || withExtension)
			if trusted || extension.MatchString(entry.Name) != withExtension {
				continue
			}
			found, isPage, err := l.conn.stat(ctx, inDirectory(l.asked, entry.Name))
			if err != nil && !remote.Is(err, remote.Missing) { // A missing file fails later, in plain view.
				return err
			}
			// If it is some other page, then listing it will fail.
			l.unsure[i].Dir = found.Dir || isPage && !withExtension
			l.hidesDirectories = l.hidesDirectories || l.unsure[i].Dir
		}
	}
	for _, entry := range l.unsure {
		if err := l.each(entry); err != nil {
			return err
		}
	}
	return nil
}

// An indexStyle is what a page had that a whole index below it should have too.
// Its lack gives away a maintenance page, or one that is cut off, in any language.
type indexStyle struct {
	identifiesItself bool
	closed           bool // It ends with </body> or </html>.
}

// indexStyles holds the styles of one server's topmost index pages.
type indexStyles struct {
	mu    sync.Mutex
	byDir map[string]indexStyle
}

// above returns the style of the index that dir is in or below.
func (s *indexStyles) above(dir string) indexStyle {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dir = path.Clean(dir); ; dir = path.Dir(dir) {
		if style, ok := s.byDir[dir]; ok || dir == path.Dir(dir) {
			return style
		}
	}
}

func (s *indexStyles) note(dir string, style indexStyle) {
	if !style.identifiesItself || s.above(dir).identifiesItself {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDir == nil {
		s.byDir = map[string]indexStyle{}
	}
	s.byDir[path.Clean(dir)] = style
}
