package command

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sluice/sluice/model"
)

// A quoting is how to write variables at some point of a script so that each is one word.
// The zero value is a point at which no variable is expanded.
type quoting struct {
	before, between, after string
	arithmetic             bool
	run                    bool // the word will be run, or read as a script again
}

var (
	unquoted     = quoting{before: `"`, between: `" "`, after: `"`}
	doubleQuoted = quoting{between: `" "`}
	singleQuoted = quoting{before: `'"`, between: `" "`, after: `"'`}
	dollarQuoted = quoting{before: `'"`, between: `" "`, after: `"$'`}
	hereDocument = quoting{between: " "}
	operand      = quoting{between: " ", arithmetic: true}
)

// check refuses a placeholder that cannot stand at this point.
func (q quoting) check(p part) error {
	switch {
	case q.between == "":
		return model.Invalidf("the shell would not expand %s where it stands, such as in a quoted here-document: "+
			"move it, or write {%[1]s} for the braces themselves", p.written)
	case q.run && p.untrusted():
		return model.Invalidf(`%s stands where its value would be run as a command: `+
			`pass it as an argument, as in sh -c 'cat "$1"' sh %[1]s`, p.written)
	}
	return nil
}

// quotingOfMarks returns the quoting around each placeholder's mark, by its index.
func quotingOfMarks(file *syntax.File) map[string]quoting {
	found := map[string]quoting{}
	var ancestors []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			ancestors = ancestors[:len(ancestors)-1]
			return true
		}
		ancestors = append(ancestors, node)
		var content string
		switch leaf := node.(type) {
		case *syntax.Lit:
			content = leaf.Value
		case *syntax.SglQuoted:
			content = leaf.Value
		}
		for _, mark := range markPattern.FindAllStringSubmatch(content, -1) {
			found[mark[1]] = quotingAt(ancestors)
		}
		return true
	})
	return found
}

var numericComparisons = []string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}

// quotingAt reads a path from the root of a script down to a leaf.
func quotingAt(path []syntax.Node) quoting {
	var q quoting
	var arithmetic, run, oneWord bool
	for i, node := range path {
		var child syntax.Node
		if i+1 < len(path) {
			child = path[i+1]
		}
		switch node := node.(type) {
		case *syntax.Stmt: // also the inside of $(...), where quoting starts afresh
			q = unquoted
			arithmetic = false
			run = false
			oneWord = false
		case *syntax.CallExpr:
			run = slices.ContainsFunc(wordsThatRun(node.Args), func(w *syntax.Word) bool { return w == child })
		case *syntax.DblQuoted:
			q = doubleQuoted
		case *syntax.SglQuoted:
			q = singleQuoted
			if node.Dollar {
				q = dollarQuoted
			}
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.CStyleLoop, *syntax.LetClause:
			q = operand
			arithmetic = true
		case *syntax.BinaryTest:
			arithmetic = arithmetic || slices.Contains(numericComparisons, node.Op.String())
		case *syntax.Assign:
			arithmetic = arithmetic || child == node.Index
			oneWord = child == node.Value
		case *syntax.CaseClause, *syntax.TestClause:
			oneWord = true
		case *syntax.ParamExp:
			q = unquoted
			// An index, an offset and a length are all read as arithmetic.
			if node.Exp == nil && node.Repl == nil || child == node.Index {
				q = operand
				arithmetic = true
			}
		case *syntax.FuncDecl:
			if child != node.Body {
				return quoting{}
			}
		case *syntax.Redirect:
			oneWord = true
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				delimiter := node.Word.Lit()
				quoted := delimiter == "" || strings.Contains(delimiter, `\`)
				if child != node.Hdoc || quoted {
					return quoting{}
				}
				q = hereDocument
			}
		}
	}
	// Where the shell takes one word, as in names={/}, it would run a group's second as a command.
	if oneWord && q.between != "" {
		q.between = " "
	}
	q.arithmetic = arithmetic
	q.run = run
	return q
}

// wordsThatRun picks out of a simple command its name and whatever a shell will read as script.
func wordsThatRun(args []*syntax.Word) []*syntax.Word {
	if len(args) == 0 {
		return nil
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg.Lit()
	}
	if words[0] == "eval" || words[0] == "trap" {
		return args
	}
	if at := scriptIndex(words); at > 0 {
		return []*syntax.Word{args[0], args[at]}
	}
	return args[:1]
}
