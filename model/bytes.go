package model

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Bytes is an amount of data. People write it as 1500000, 1.5GB or 2GiB.
type Bytes int64

// UnknownSize stands for the size of a file that no one has stated yet.
const UnknownSize Bytes = -1

// Commas are left out because "1,5GB" and "1,500GB" could each mean two things.
var sizePattern = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([A-Za-z]*)\s*$`)

// ParseBytes reads a size exactly, rounding down to a whole byte.
func ParseBytes(text string) (Bytes, error) {
	parts := sizePattern.FindStringSubmatch(text)
	if parts != nil {
		amount, _ := new(big.Rat).SetString(parts[1])
		if unit, err := humanize.ParseBigBytes("1" + parts[2]); err == nil {
			whole := new(big.Int).Quo(unit.Mul(unit, amount.Num()), amount.Denom())
			if whole.BitLen() > 60 {
				return 0, fmt.Errorf("%q is too large: sizes end at 1EiB", text)
			}
			if whole.Sign() == 0 && amount.Sign() > 0 {
				return 0, fmt.Errorf("%q is less than a byte: add a unit, as in 0.5GB", text)
			}
			return Bytes(whole.Int64()), nil
		}
	}
	return 0, fmt.Errorf("%q is not a size: write it like 1500000, 1.5GB or 2GiB", text)
}

// String rounds b for people to read.
func (b Bytes) String() string {
	if b < 0 {
		return "unknown"
	}
	return humanize.Bytes(uint64(b))
}

// UnmarshalText accepts whatever ParseBytes does.
func (b *Bytes) UnmarshalText(text []byte) (err error) {
	*b, err = ParseBytes(string(text))
	return err
}

// UnmarshalJSON accepts a number of bytes or a string such as "1.5GB".
func (b *Bytes) UnmarshalJSON(data []byte) error {
	text := string(data)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		*b = Bytes(n)
		return nil
	}
	if text == "null" {
		return nil
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	return b.UnmarshalText([]byte(text))
}

// RoundUp returns the least multiple of block that holds b.
func (b Bytes) RoundUp(block Bytes) Bytes { return (b + block - 1) / block * block }

// Rate is a speed in bytes per second.
type Rate float64

func (r Rate) String() string { return Bytes(r).String() + "/s" }
