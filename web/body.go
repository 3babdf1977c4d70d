package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"
)

const (
	defaultMaxBody = 1 << 20
	// maxFilesBody has room for api.MaxNewFiles with signed URLs.
	maxFilesBody = 16 << 20
	// maxJSONTokens bounds memory where the size of a body cannot: validating the two bytes "{}" takes five hundred.
	maxJSONTokens = 250_000
)

const jsonType = "application/json"

var jsonFormat = huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalBody}

// unmarshalBody is called twice for a request: for a generic value to validate, and then for the handler's input.
func unmarshalBody(body []byte, to any) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(body) > maxJSONTokens && hasTooManyTokens(body) {
		return fmt.Errorf("it has over %d keys, values and brackets: send less at a time", maxJSONTokens)
	}
	if err := json.Unmarshal(body, to); err != nil {
		return nameBadKey(body, reflect.TypeOf(to).Elem(), err)
	}
	return nil
}

func hasTooManyTokens(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for range maxJSONTokens + 1 {
		if _, err := decoder.Token(); err != nil {
			return false
		}
	}
	return true
}

// badKeyPrefix starts a message that goes on as "KEY: CAUSE". Huma passes on only the text of an error.
const badKeyPrefix = "body."

// nameBadKey finds the key that could not be decoded, by decoding each one alone.
// Package json does not say where a size or a length of time was wrong.
func nameBadKey(body []byte, target reflect.Type, cause error) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(body, &values) != nil {
		return fmt.Errorf("it is not a JSON object: %w", cause)
	}
	// Validation has reported the unknown keys, of which there may be many thousands.
	const maxKeys = 100
	keys := slices.Sorted(maps.Keys(values))
	for _, key := range keys[:min(len(keys), maxKeys)] {
		alone, _ := json.Marshal(map[string]json.RawMessage{key: values[key]}) // It has just been parsed.
		err := json.Unmarshal(alone, reflect.New(target).Interface())
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
			err = errors.New("the value is out of range, or of the wrong type")
		}
		if err != nil {
			return fmt.Errorf("%s%s: %w", badKeyPrefix, key, err)
		}
	}
	return cause
}
