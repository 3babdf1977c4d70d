// Package yamlfile reads the YAML files that people write for Sluice. The
// library decodes them in its strict mode, and this package gives every fault
// its file, line and key.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/model"
)

const maxSize = 4 << 20

// A File is a YAML file that has been decoded. It remembers where its keys are.
type File struct {
	name    string
	entries []entry // in the order of the file, parents first
	byPath  map[string]entry
}

// An entry is one value in a file, with the key that leads to it.
type entry struct {
	path  string     // such as "credentials[0].origin"
	key   *yaml.Node // for an item of a list, the same as value
	value *yaml.Node
}

// Decode fills in to from a file, which errors call name. Fields that the file does not mention keep
// their values, and an unknown key is a fault. The error lists every fault, and matches model.ErrInvalid.
func Decode[T any](name string, from io.Reader, to *T) (*File, error) {
	root, err := parse(from)
	if err != nil {
		return nil, model.Invalidf("%s: %w", name, err)
	}
	f := &File{name: name, byPath: map[string]entry{}}
	if root == nil {
		return f, nil
	}
	faults := f.index("", root)
	if err := root.Load(to, yaml.WithV4Defaults(), yaml.WithKnownFields()); err != nil {
		faults = append(faults, f.explain(err)...)
	}
	return f, errors.Join(faults...)
}

// parse returns the one document that has content, or nil if there is none.
func parse(from io.Reader) (root *yaml.Node, err error) {
	text, err := io.ReadAll(io.LimitReader(from, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, errors.New("it is larger than 4 MiB; a long list of files belongs in a file of its own, under `lists`")
	}
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(err)
		case isNull(document.Content[0]):
			continue
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the --- and merge the two", document.Line)
		}
		root = document.Content[0]
	}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// index records every value under n. It reports empty items of lists, which the library would drop in silence.
func (f *File) index(path string, n *yaml.Node) (faults []error) {
	var children []entry
	switch n.Kind {
	case yaml.MappingNode:
		for i := 0; i < len(n.Content); i += 2 {
			key := n.Content[i]
			children = append(children, entry{path: joinKeys(path, key.Value), key: key, value: n.Content[i+1]})
		}
	case yaml.SequenceNode:
		for i, item := range n.Content {
			children = append(children, entry{path: fmt.Sprintf("%s[%d]", path, i), key: item, value: item})
			if isNull(item) {
				faults = append(faults, f.faultAt(item.Line, path, errors.New("an item is empty; remove it, or put it in quotes")))
			}
		}
	case yaml.ScalarNode:
		retag(n)
	}
	for _, child := range children {
		f.entries = append(f.entries, child)
		f.byPath[child.path] = child
		faults = append(faults, f.index(child.path, child.value)...)
	}
	return faults
}

var (
	leadingZero  = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	numberOrBool = regexp.MustCompile(`^([0-9]+(\.[0-9]+)?|true|false)$`)
)

// retag lets the type of a field decide what a scalar means, so that "4" can be
// a number and 010 is never eight. A field of text gets the scalar as it is written.
func retag(n *yaml.Node) {
	switch {
	case leadingZero.MatchString(n.Value):
		n.Tag = "!!str"
	case numberOrBool.MatchString(n.Value):
		n.Tag = ""
		n.Style = 0
	}
}

func joinKeys(parent, key string) string {
	if parent == "" || key == "" {
		return parent + key
	}
	return parent + "." + key
}

// Has says whether the file gives a value for a path such as "retention.jobs".
func (f *File) Has(path string) bool {
	e, found := f.byPath[path]
	return found && !isNull(e.value)
}
