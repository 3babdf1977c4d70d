package model

import (
	"encoding/json"
	"fmt"
	"strings"
)

// ParseRate reads bytes a second, with or without "/s". It refuses bits, which would be read as eight times too much.
func ParseRate(text string) (Bytes, error) {
	size := strings.TrimSuffix(strings.TrimSpace(text), "/s")
	lower := strings.ToLower(size)
	if size != lower && strings.HasSuffix(size, "b") || strings.HasSuffix(lower, "bit") || strings.HasSuffix(lower, "bps") {
		return 0, fmt.Errorf("%q looks like bits a second: divide by 8 and write it like 80MB/s", text)
	}
	return ParseBytes(size)
}

// A WrittenRate is bytes a second in a file of settings, like 80MB/s.
type WrittenRate Bytes

// UnmarshalText accepts whatever ParseRate does.
func (r *WrittenRate) UnmarshalText(text []byte) error {
	perSecond, err := ParseRate(string(text))
	*r = WrittenRate(perSecond)
	return err
}

// UnmarshalJSON accepts a number too, which is how a rate is written in JSON.
func (r *WrittenRate) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil && text != "" {
		return r.UnmarshalText([]byte(text))
	}
	return (*Bytes)(r).UnmarshalJSON(data)
}
