package lists

import (
	"errors"
	"iter"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sluice/sluice/model"
)

// A script is read by following its statements on paper. No command is ever run, and
// nothing outside the script's text is looked at: a value that would come from a
// command, a file or the environment is unknown, and so is a URL that is made of one.
// Every branch is followed, as there is no telling which would be taken.

const (
	// maxStatement bounds the text that the parser holds at once, such as one here-document.
	maxStatement model.Bytes = 64_000_000
	// maxIdleSteps bounds the commands that are followed without a new file being found.
	maxIdleSteps = 1_000_000
	// maxStatementFiles bounds the files that one loop may give.
	maxStatementFiles = 1_000_000
	// maxNesting bounds how deeply statements and calls of functions may nest.
	maxNesting = 200
)

// errStopped unwinds the reading of a script whose rows are no longer wanted.
var errStopped = errors.New("stopped")

// A script is the state of following one.
type script struct {
	*variables
	functions map[string]*syntax.Stmt
	// locals has the outer values of the local variables of the function that is being followed. It is nil outside any.
	locals savedValues
	// dir is the working directory, relative to where the script began.
	dir string
	// stdin is the here-document that a loop would read, if there is one.
	stdin *document
	// captured says that what commands print becomes a value, as in $(…), and so is no file.
	captured bool

	yield func(Row) bool
	// err ends the reading. Every step looks at it first.
	err            error
	nesting, steps int

	// files counts the files found so far, and seen has the URLs of the current top-level statement.
	files int
	seen  map[string]bool
	// indirect has the downloads that take their URLs from a place that cannot be followed.
	// They need no reporting if the script has a list of URLs, which is then taken to be that place.
	indirect []Row
	hasList  bool
}

// readScript returns a function that gives a script's next row, and one that abandons the reading.
func readScript(in *lines) (next func() (Row, error), stop func()) {
	s := &script{variables: newVariables(), functions: map[string]*syntax.Stmt{}, seen: map[string]bool{}}
	pull, stop := iter.Pull(func(yield func(Row) bool) {
		s.yield = yield
		s.read(in)
	})
	next = func() (Row, error) {
		if row, ok := pull(); ok {
			return row, nil
		}
		if s.err != nil {
			return Row{}, s.err
		}
		return Row{}, ErrEnd
	}
	return next, stop
}

func (s *script) read(in *lines) {
	var statementSize model.Bytes
	stream := &lineStream{next: func() (line, error) {
		l, err := in.next()
		if err != nil {
			return l, err
		}
		// Spaces that an editor has left would keep a here-document from ending, or a line from continuing.
		l.text = strings.TrimRight(l.text, " \t")
		statementSize += model.Bytes(len(l.text) + 1)
		if statementSize > maxStatement {
			return l, l.errorf("one statement is longer than the limit of %s: put its URLs in a list, one a line", maxStatement)
		}
		return l, checkComplete(l)
	}}
	for stmt, err := range syntax.NewParser().StmtsSeq(stream) {
		if stream.err != nil {
			break // the statement may have been cut short
		}
		if err != nil {
			s.err = model.Invalidf("it is not a script that bash could read (%s): "+
				"fetch it again, or put its URLs in a list, one a line", redact(err.Error()))
			return
		}
		statementSize = 0
		if len(s.seen) > 0 {
			s.seen = map[string]bool{}
		}
		s.follow(stmt)
		if s.err != nil {
			return
		}
	}
	s.err = stream.err
	if s.err == nil {
		s.finish()
	}
}

// finish turns to the script's arrays of URLs, if following it did not account for its downloads.
func (s *script) finish() {
	if s.files == 0 || len(s.indirect) > 0 {
		for _, array := range s.urlArrays {
			for _, url := range array.urls {
				s.emit(rowOf(array.line, fileAt(url)))
			}
			s.hasList = true
		}
	}
	if !s.hasList {
		for _, row := range s.indirect {
			s.emit(row)
		}
	}
}

func (s *script) emit(row Row) {
	if s.err == nil && !s.yield(row) {
		s.err = errStopped
	}
}

// emitOnce gives a row unless this statement has given it already, as it will if it tries both curl and wget.
func (s *script) emitOnce(row Row) {
	key := row.Problem
	if key == "" {
		key = row.Files[0].Locations[0]
		s.files++
	}
	switch {
	case s.seen[key]:
	case len(s.seen) == maxStatementFiles:
		s.err = line{number: row.Line}.errorf("one loop names more than the limit of %d files: "+
			"put its URLs in a list, one a line", maxStatementFiles)
	default:
		s.seen[key] = true
		s.steps = 0
		s.emit(row)
	}
}

// A document is the text of a here-document.
type document struct {
	line // the number is that of its first line
	// gaveFiles says that a loop has read it and downloaded what it names.
	gaveFiles bool
}

// emitDocument gives the rows of a here-document that is a list of URLs, in any format that such a list may have.
func (s *script) emitDocument(d *document) {
	list := &Reader{Format: URLs}
	var err error
	if list.lines, err = newLines(strings.NewReader(d.text)); err != nil {
		return
	}
	first, err := list.lines.nextContent()
	if err != nil || !IsURL(strings.TrimLeft(trim(first.text), `"'`)) {
		return
	}
	list.lines.unread(first)
	list.startURLs()
	s.hasList = true
	for s.err == nil {
		row, err := list.Next()
		if errors.Is(err, ErrEnd) {
			return
		}
		if err != nil {
			s.err = d.errorf("in this here-document, %w", err)
			return
		}
		row.Line += d.number - 1
		if len(row.Files) > 0 && isUnknown(row.Files[0].Locations[0]) {
			row = unknownURL(line{number: row.Line}, row.Files[0].Locations[0])
		}
		s.files++
		s.emit(row)
	}
}

func lineOf(node syntax.Node) line { return line{number: int(node.Pos().Line())} }
