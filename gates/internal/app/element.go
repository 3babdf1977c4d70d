package app

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/sluice/sluice/internal/textfile"
)

// An element is an XML element that knows its line, which [xml.Unmarshal] would forget.
type element struct {
	name       string
	line       int
	attributes map[string]string
	text       []byte
	children   []*element
}

// readTree returns the document's one root.
func (a *App) readTree(text []byte) (*element, error) {
	decoder := xml.NewDecoder(textfile.NewReader(bytes.NewReader(text)))
	decoder.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return r, nil // It has been decoded already, by its byte order mark.
		}
		return charset.NewReaderLabel(label, r)
	}
	document := &element{}
	open := []*element{document}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, a.Errorf(syntax.Line, "this is not well-formed XML: %s; "+
				"in text, write < as &lt; and & as &amp;", syntax.Msg)
		}
		if err != nil {
			return nil, a.Errorf(line, "%w; save it as XML 1.0 in UTF-8", err)
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{name: token.Name.Local, line: line, attributes: map[string]string{}}
			for _, attribute := range token.Attr {
				if attribute.Name.Space != "" || attribute.Name.Local == "xmlns" {
					continue // These are for editors and schemas.
				}
				if _, twice := e.attributes[attribute.Name.Local]; twice {
					return nil, a.Errorf(line, "<%s> has %s twice: remove one", e.name, attribute.Name.Local)
				}
				e.attributes[attribute.Name.Local] = attribute.Value
			}
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		}
	}
	if len(document.children) != 1 || document.children[0].name != "application" {
		return nil, a.Errorf(1, "a description is one <application> element, with everything else inside it")
	}
	return document.children[0], nil
}

// all returns the children that have one of the given names.
func (e *element) all(names ...string) (found []*element) {
	for _, child := range e.children {
		if slices.Contains(names, child.name) {
			found = append(found, child)
		}
	}
	return found
}
