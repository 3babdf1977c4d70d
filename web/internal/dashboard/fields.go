package dashboard

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// This file turns the keys that the OpenAPI document describes into the fields of a form.

// A fieldKind tells the form's script how to read a field's text.
type fieldKind string

const (
	textField   fieldKind = "text"
	numberField fieldKind = "number"
	sizeField   fieldKind = "size"
	flagField   fieldKind = "flag"
	linesField  fieldKind = "lines" // a list, with an item on each line
	pairsField  fieldKind = "pairs" // a map, with NAME=VALUE on each line
)

// A field is one key of a request.
type field struct {
	Key, Label, Example, Hint string
	Kind                      fieldKind
	Value                     string
	// Works has the kinds of work that a job's key goes with, between spaces. It is empty for a dataset's key.
	Works string
}

// A schema is the part of a JSON schema that a form needs.
type schema struct {
	// Type is a name, or for a list the names "array" and "null".
	Type        json.RawMessage   `json:"type"`
	Description string            `json:"description"`
	OneOf       []schema          `json:"oneOf"`
	Properties  map[string]schema `json:"properties"`
}

// schemas returns those of the API's document, by name.
func (r *request) schemas() map[string]schema {
	type document struct {
		Components struct{ Schemas map[string]schema }
	}
	return require[document](r, "/openapi.json").Components.Schemas
}

func (s schema) is(name string) bool { return bytes.Contains(s.Type, []byte(name)) }

func (s schema) kind() fieldKind {
	switch {
	case s.is("boolean"):
		return flagField
	case s.is("integer"):
		return numberField
	case s.is("array"):
		return linesField
	case s.is("object"):
		return pairsField
	case len(s.OneOf) > 0 && s.OneOf[0].is("integer"):
		return sizeField
	}
	return textField
}

// A fieldSet has the fields that have no place in the form yet, by key.
type fieldSet map[string]field

func describeFields(of schema, values map[string]json.RawMessage) fieldSet {
	fields := fieldSet{}
	for key, property := range of.Properties {
		if slices.Contains(ownControls, key) {
			continue
		}
		f := field{Key: key, Label: key, Hint: property.Description, Kind: property.kind()}
		for _, choice := range property.OneOf {
			if choice.is("string") {
				// The description ends with how to write the value in JSON, which an example says better here.
				f.Hint = f.Hint[:strings.LastIndex(strings.TrimSuffix(f.Hint, "."), ". ")+1]
				f.Example = map[fieldKind]string{sizeField: "such as 2GB", textField: "such as 1m30s"}[f.Kind]
			}
		}
		if value, isSet := values[key]; isSet {
			f.Value = formText(f.Kind, value)
		}
		fields[key] = f
	}
	return fields
}

// formText writes a value as its field would be typed.
func formText(kind fieldKind, value json.RawMessage) string {
	switch kind {
	case linesField:
		return lines(decode[[]string](value))
	case pairsField:
		return pairs(decode[map[string]string](value))
	case sizeField:
		return exactSize(decode[model.Bytes](value))
	case textField:
		return decode[string](value)
	default:
		return string(value)
	}
}

// decode gives the zero value for JSON of another type, which leaves its field empty.
func decode[T any](text json.RawMessage) (value T) {
	_ = json.Unmarshal(text, &value)
	return value
}

// limitTo notes which kinds of work each field goes with, and drops those that go with none.
func (fields fieldSet) limitTo(allowed map[api.Work][]string) {
	for key, f := range fields {
		var works []string
		for _, work := range slices.Sorted(maps.Keys(allowed)) {
			if allows(allowed[work], key) {
				works = append(works, string(work))
			}
		}
		f.Works = strings.Join(works, " ")
		fields[key] = f
		if len(works) == 0 {
			delete(fields, key)
		}
	}
}

// take removes the wanted fields, as far as the set has them, and gives them their labels and examples.
func (fields fieldSet) take(wanted []field) (taken []field) {
	for _, w := range wanted {
		if f, found := fields[w.Key]; found {
			f.Label, f.Example = w.Label, w.Example
			taken = append(taken, f)
			delete(fields, w.Key)
		}
	}
	return taken
}

// rest returns the fields in the order in which a spec declares them, since some descriptions build on the one before.
func (fields fieldSet) rest(spec reflect.Type) (ordered []field) {
	for _, declared := range reflect.VisibleFields(spec) {
		key, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		if f, found := fields[key]; found {
			ordered = append(ordered, f)
		}
	}
	return ordered
}

// anySet says whether a folded part of the form should start open.
func anySet(fields []field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.Value != "" })
}
