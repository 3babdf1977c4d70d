package tune

import (
	"cmp"
	"fmt"
)

// A Method is a way of choosing limits. It can be a flag's value.
type Method string

const (
	// GA adjusts the closed form by a genetic search. It is the default.
	GA Method = "ga"
	// Formula is the closed form alone.
	Formula Method = "formula"
)

func (m Method) String() string { return string(cmp.Or(m, GA)) }

// Type is what help texts call a Method.
func (Method) Type() string { return "ga|formula" }

// Set accepts the name of a method.
func (m *Method) Set(name string) error {
	if Method(name) != GA && Method(name) != Formula {
		return fmt.Errorf("%q is not a tuner: choose ga or formula", name)
	}
	*m = Method(name)
	return nil
}

// UnmarshalText accepts what Set does.
func (m *Method) UnmarshalText(name []byte) error { return m.Set(string(name)) }
