package command

import "slices"

// A kind says where a part of a text gets its value.
type kind int

const (
	kindLiteral kind = iota
	kindInput
	kindURL
	kindPath
	kindKey
	kindColumn
	kindColumnURL
	kindParameter
	kindOutput
	// The values of the rest are not chosen by a server, a list or a request.
	kindNumber
	kindSlot
	kindEpoch
	kindScratch
	kindOut
	kindWith
)

var builtins = map[string]kind{
	"":        kindInput,
	"url":     kindURL,
	"path":    kindPath,
	"key":     kindKey,
	"#":       kindNumber,
	"%":       kindSlot,
	"epoch":   kindEpoch,
	"scratch": kindScratch,
	"out":     kindOut,
}

// modifiers are the endings that a placeholder may have. The empty one comes first, for
// columns whose names end in a dot, and then the longest, so that "/." is not read as ".".
var modifiers = []string{"", "/..", "//", "/.", "..", "/", "."}

// A part is literal text or one placeholder.
type part struct {
	kind     kind
	written  string
	name     string
	position int // the number in {1}, {2} and so on
	modifier string
}

// untrusted says whether a server, a list or a request has a say in the value of p.
func (p part) untrusted() bool { return p.kind != kindLiteral && p.kind < kindNumber }

// onlyName says whether the modifier of p drops the folders from its value.
func (p part) onlyName() bool { return p.modifier == "/" || p.modifier == "/." || p.modifier == "/.." }

// A text is one word of a command, a script or a path.
type text []part

var everyInput = text{{kind: kindInput, written: "{}"}}

func literal(s string) text { return text{{written: s}} }

func (t text) hasPlaceholder() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.kind != kindLiteral })
}
