package web

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/danielgtaylor/huma/v2"
)

const (
	maxBody = 1 << 20
	// maxFilesBody has room for api.MaxNewFiles with signed URLs.
	maxFilesBody = 16 << 20
	// maxParts bounds memory where a body's size cannot: checking the two bytes of "{}" takes five hundred.
	maxParts = 250_000
)

const jsonType = "application/json"

var jsonFormat = huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: readJSON}

func readJSON(body []byte, to any) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(body) > maxParts && hasTooManyParts(body) {
		return fmt.Errorf("it has over %d keys, values and brackets: send less at a time", maxParts)
	}
	return json.Unmarshal(body, to)
}

func hasTooManyParts(body []byte) bool {
	parts := json.NewDecoder(bytes.NewReader(body))
	parts.UseNumber()
	for range maxParts + 1 {
		if _, err := parts.Token(); err != nil {
			return false
		}
	}
	return true
}
