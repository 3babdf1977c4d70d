// Package configs reads a site's configuration and its users' job files, and
// holds working examples of both.
package configs

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/model"
)

const maxFile = 4 << 20

// A checker judges a section once all of its keys are read.
type checker interface {
	// Check names the key that is wrong, if one is.
	Check() (key string, err error)
}

// A decoder fills in a struct from YAML. The library would stop at a bad value
// without saying where it is; this names the line and key of every fault.
type decoder struct {
	file   string
	faults []error
}

// decode leaves alone the fields of to that the file does not mention.
func decode[T any](name string, from io.Reader, to *T) error {
	root, err := parse(from)
	if err != nil {
		return model.Invalidf("%s: %s", name, strings.Join(strings.Fields(strings.NewReplacer("yaml: ", "", "unmarshal errors:", "").Replace(err.Error())), " "))
	}
	d := decoder{file: name}
	d.value(root, reflect.ValueOf(to).Elem(), "")
	return model.Mark(model.ErrInvalid, errors.Join(d.faults...))
}

func parse(from io.Reader) (*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, errors.New("it is larger than 4 MiB; a long list of files belongs in a file of its own, under `lists`")
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			root = cmp.Or(root, &yaml.Node{Kind: yaml.MappingNode, Line: 1})
			return root, root.Decode(new(any)) // finds repeated keys, and aliases that never end
		case err != nil:
			return nil, fmt.Errorf("it is not YAML: %w; indent with plain spaces, never tabs, and quote a value that starts with a sign such as * or `", err)
		case empty(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the --- and merge the two", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func empty(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func (d *decoder) fail(at *yaml.Node, path string, err error) {
	if path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	d.faults = append(d.faults, fmt.Errorf("%s: line %d: %w", d.file, at.Line, err))
}

func (d *decoder) expect(n *yaml.Node, path string, kind yaml.Kind, what string) bool {
	if n.Kind != kind {
		d.fail(n, path, errors.New("expected "+what))
	}
	return n.Kind == kind
}

func (d *decoder) value(n *yaml.Node, to reflect.Value, path string) {
	n = cmp.Or(n.Alias, n)
	_, text := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr())
	switch kind := to.Kind(); {
	case empty(n):
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		d.value(n, to.Elem(), path)
	case text:
		d.scalar(n, to, path)
	case kind == reflect.Slice:
		d.list(n, to, path)
	case kind == reflect.Map:
		d.table(n, to, path)
	case kind == reflect.Struct:
		d.section(n, to, path)
	default:
		d.scalar(n, to, path)
	}
}

func (d *decoder) scalar(n *yaml.Node, to reflect.Value, path string) {
	if !d.expect(n, path, yaml.ScalarNode, "one value; put it in quotes if it starts with { or [") {
		return
	}
	if err := set(to, n); err != nil {
		d.fail(n, path, err)
	}
}

// set goes by the field's type, and not by how the value looks: 010 is ten, and "4" is four.
func set(to reflect.Value, n *yaml.Node) error {
	switch reader, isText := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr()); {
	case isText:
		return reader.UnmarshalText([]byte(n.Value))
	case to.CanInt():
		number, err := strconv.ParseUint(n.Value, 10, 63)
		if err != nil {
			return fmt.Errorf("%q is not a whole number, zero or more", n.Value)
		}
		to.SetInt(int64(number))
	case to.Kind() == reflect.Bool:
		if unquoted := (yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}); unquoted.Decode(to.Addr().Interface()) != nil {
			return fmt.Errorf("%q is neither true nor false", n.Value)
		}
	case to.CanFloat(), to.CanUint():
		if unquoted := (yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}); unquoted.Decode(to.Addr().Interface()) != nil {
			return fmt.Errorf("%q is not a number that fits here", n.Value)
		}
	default:
		to.SetString(n.Value)
	}
	return nil
}

func (d *decoder) list(n *yaml.Node, to reflect.Value, path string) {
	if !d.expect(n, path, yaml.SequenceNode, "a list, such as [a, b]") {
		return
	}
	to.Set(reflect.MakeSlice(to.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if empty(item) {
			d.fail(item, path, errors.New("an item is empty; remove it, or put it in quotes"))
		}
		d.value(item, to.Index(i), path)
	}
}

func (d *decoder) table(n *yaml.Node, to reflect.Value, path string) {
	to.Set(reflect.MakeMap(to.Type()))
	for _, p := range d.pairs(n, path) {
		item := reflect.New(to.Type().Elem()).Elem()
		if empty(p.value) && item.Kind() == reflect.Struct {
			p.value = &yaml.Node{Kind: yaml.MappingNode, Line: p.key.Line}
		}
		d.value(p.value, item, below(path, p.key.Value))
		to.SetMapIndex(reflect.ValueOf(p.key.Value), item)
	}
}

func (d *decoder) section(n *yaml.Node, to reflect.Value, path string) {
	known, before := fieldsOf(to), len(d.faults)
	pairs := d.pairs(n, path)
	for _, p := range pairs {
		f, ok := known[p.key.Value]
		if !ok {
			d.fail(p.key, path, fmt.Errorf("unknown key %q; the keys here are %s", p.key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", ")))
			continue
		}
		at, faults := below(path, p.key.Value), len(d.faults)
		if d.value(p.value, f.value, at); f.positive && f.value.IsZero() && !empty(p.value) && len(d.faults) == faults {
			d.fail(p.key, at, errors.New("it must be more than zero; leave it out for the default"))
		}
	}
	if c, ok := reflect.TypeAssert[checker](to.Addr()); ok && len(d.faults) == before {
		if key, err := c.Check(); err != nil {
			if i := slices.IndexFunc(pairs, func(p pair) bool { return p.key.Value == key }); i >= 0 {
				n, path = pairs[i].key, below(path, key)
			}
			d.fail(n, path, err)
		}
	}
}

func below(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

type pair struct{ key, value *yaml.Node }

// pairs puts what "<<" merges in first, so that a mapping's own keys win.
func (d *decoder) pairs(n *yaml.Node, path string) (pairs []pair) {
	if n = cmp.Or(n.Alias, n); !d.expect(n, path, yaml.MappingNode, "keys and values, written `key: value`") {
		return nil
	}
	for both := range slices.Chunk(n.Content, 2) {
		if both[0].ShortTag() == "!!merge" {
			pairs = append(d.pairs(both[1], path), pairs...)
		} else {
			pairs = append(pairs, pair{both[0], both[1]})
		}
	}
	return pairs
}

type field struct {
	value reflect.Value
	// positive is for a field whose zero stands for the default, and is marked min:"1".
	positive bool
}

func fieldsOf(section reflect.Value) map[string]field {
	fields := map[string]field{}
	for f, value := range section.Fields() {
		if name := f.Tag.Get("yaml"); name == ",inline" {
			maps.Copy(fields, fieldsOf(value))
		} else if name != "" {
			fields[name] = field{value, f.Tag.Get("min") == "1"}
		}
	}
	return fields
}
