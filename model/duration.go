package model

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that reads and writes as text such as "1m30s".
type Duration time.Duration

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalText writes d as UnmarshalText reads it.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads "90s", "1.5h", "30d" and the like. A bare number is seconds.
func (d *Duration) UnmarshalText(text []byte) error {
	written := string(text)
	if _, err := strconv.ParseFloat(written, 64); err == nil {
		written += "s"
	} else if days, err := strconv.ParseFloat(strings.TrimSuffix(written, "d"), 64); err == nil {
		written = fmt.Sprintf("%fh", 24*days)
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time: write it like 90s, 10m, 1.5h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalJSON accepts a number of seconds, or a string as UnmarshalText does.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return d.UnmarshalText(bytes.Trim(data, `"`))
}
