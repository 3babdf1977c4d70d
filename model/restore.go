package model

import (
	"errors"
	"fmt"
	"strings"
)

// A RestoreTier is how quickly, and so at what price, S3 is to restore archived objects.
// The empty one is no consent to restore any.
type RestoreTier string

var restoreTiers = []RestoreTier{"Expedited", "Standard", "Bulk"}

// ErrNeedsRestore refuses to recall a file when that costs money, and nobody has agreed to it.
var ErrNeedsRestore = errors.New("it is archived, and restoring it costs money: " + RestoreAdvice)

// RestoreAdvice says how to give that consent.
const RestoreAdvice = "agree to that with `restore` set to bulk, standard or expedited"

// UnmarshalText takes a tier's name in any case, and keeps it as S3 spells it.
func (t *RestoreTier) UnmarshalText(text []byte) error {
	for _, tier := range restoreTiers {
		if strings.EqualFold(string(tier), string(text)) {
			*t = tier
			return nil
		}
	}
	return fmt.Errorf("%q is not a tier of restores: use bulk, standard or expedited", text)
}

// Set is UnmarshalText for a flag.
func (t *RestoreTier) Set(text string) error { return t.UnmarshalText([]byte(text)) }

// Type names the flag's value in the help.
func (t *RestoreTier) Type() string { return "tier" }

func (t RestoreTier) String() string { return string(t) }
