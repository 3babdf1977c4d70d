package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// sizeFlag reads a size above zero, which leaves zero to mean "not given".
type sizeFlag struct{ to *model.Bytes }

func (sizeFlag) Type() string { return "SIZE" }

func (f sizeFlag) String() string {
	if *f.to == 0 {
		return ""
	}
	return f.to.String()
}

func (f sizeFlag) Set(text string) (err error) {
	*f.to, err = aboveZero(model.ParseBytes(text))
	return err
}

func aboveZero(size model.Bytes, err error) (model.Bytes, error) {
	if err == nil && size == 0 {
		err = errors.New("it must be more than zero; leave the flag out for the default")
	}
	return size, err
}

type durationFlag struct{ to *model.Duration }

func (durationFlag) Type() string            { return "TIME" }
func (f durationFlag) Set(text string) error { return f.to.UnmarshalText([]byte(text)) }

func (f durationFlag) String() string {
	if *f.to == 0 {
		return ""
	}
	return f.to.String()
}

// optionalDurationFlag tells a time of zero from none.
type optionalDurationFlag struct{ to **model.Duration }

func (optionalDurationFlag) Type() string   { return "TIME" }
func (optionalDurationFlag) String() string { return "" }

func (f optionalDurationFlag) Set(text string) error {
	*f.to = new(model.Duration)
	return (*f.to).UnmarshalText([]byte(text))
}

// pairsFlag collects NAME=VALUE, one pair each time the flag is given.
type pairsFlag struct{ to *map[string]string }

func (pairsFlag) Type() string   { return "NAME=VALUE" }
func (pairsFlag) String() string { return "" }

func (f pairsFlag) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return errors.New("write it as NAME=VALUE")
	}
	if *f.to == nil {
		*f.to = map[string]string{}
	}
	(*f.to)[name] = value
	return nil
}

// distinctPairsFlag is for names of files, where a second value would silently drop the first.
type distinctPairsFlag struct{ pairsFlag }

func (f distinctPairsFlag) Set(text string) error {
	name, value, _ := strings.Cut(text, "=")
	if earlier, given := (*f.to)[name]; given && earlier != value {
		return fmt.Errorf("%s has a value already: give each name once", name)
	}
	return f.pairsFlag.Set(text)
}

type rateFlag struct{ to *model.Rate }

func (rateFlag) Type() string { return "SIZE" }

func (f rateFlag) String() string {
	if *f.to == 0 {
		return ""
	}
	return f.to.String()
}

func (f rateFlag) Set(text string) error {
	size, err := aboveZero(model.ParseRate(text))
	*f.to = model.Rate(size)
	return err
}

// countFlag reads a whole number above zero, which leaves zero to mean "not given".
type countFlag struct{ to *int }

func (countFlag) Type() string     { return "N" }
func (f countFlag) String() string { return strconv.Itoa(*f.to) }

func (f countFlag) Set(text string) error {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return errors.New("it must be a whole number, 1 or more")
	}
	*f.to = count
	return nil
}
