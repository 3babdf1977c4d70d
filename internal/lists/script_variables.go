package lists

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for any text that only running the script would tell. It is a private-use character.
const unknown = "\uE000"

func isUnknown(text string) bool { return strings.Contains(text, unknown) }

// variables holds what is known of a script's variables, and expands words with them.
type variables struct {
	values map[string]expand.Variable
	// replaced has the earlier value of each variable that has been set since trackChanges began. It is nil outside that.
	replaced savedValues
	// arguments are those of the function that is being followed. The script's own are unknown.
	arguments []string
	config    expand.Config
	// urlArrays has each array or string of several URLs that has been assigned.
	urlArrays []urlArray
}

type urlArray struct {
	line line
	urls []string
}

func newVariables() *variables {
	v := &variables{values: map[string]expand.Variable{}}
	// With no ReadDir2, the configuration expands no globs and so reads no directory.
	v.config = expand.Config{
		Env:       v,
		CmdSubst:  v.substituteCommand,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknown, nil },
	}
	return v
}

func stringVariable(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func arrayVariable(values []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: values}
}

// Get implements expand.Environ.
func (v *variables) Get(name string) expand.Variable {
	if (name == "@" || name == "*") && v.arguments != nil {
		return arrayVariable(v.arguments)
	}
	if name != "" && '1' <= name[0] && name[0] <= '9' {
		if n, _ := strconv.Atoi(name); 1 <= n && n <= len(v.arguments) {
			return stringVariable(v.arguments[n-1])
		}
	}
	return v.values[name]
}

// Each implements expand.Environ.
func (v *variables) Each(visit func(string, expand.Variable) bool) {
	for name, value := range v.values {
		if !visit(name, value) {
			return
		}
	}
}

// Set implements expand.WriteEnviron, for arithmetic and ${NAME:=DEFAULT}.
func (v *variables) Set(name string, value expand.Variable) error {
	v.set(name, value)
	return nil
}

func (v *variables) set(name string, value expand.Variable) {
	v.replaced.save(name, v.values[name])
	v.values[name] = value
}

func (v *variables) setString(name, value string) { v.set(name, stringVariable(value)) }

// substituteCommand gives $(cat <<EOF) its text. The output of any other command is unknown.
func (v *variables) substituteCommand(out io.Writer, subst *syntax.CmdSubst) error {
	text := unknown
	if len(subst.Stmts) == 1 {
		call, isCall := subst.Stmts[0].Cmd.(*syntax.CallExpr)
		if d := v.documentOf(subst.Stmts[0]); d != nil && isCall && commandName(call) == "cat" {
			text = d.text
		}
	}
	_, err := io.WriteString(out, text)
	return err
}

// documentOf returns the here-document or here-string that a statement reads, or nil.
func (v *variables) documentOf(stmt *syntax.Stmt) *document {
	for _, redirect := range stmt.Redirs {
		if redirect.Op == syntax.WordHdoc {
			return &document{line: line{lineOf(redirect).number, v.literal(redirect.Word)}}
		}
		if redirect.Hdoc == nil {
			continue
		}
		text := redirect.Hdoc.Lit()
		if isQuoted := redirect.Word.Lit() == "" || strings.Contains(redirect.Word.Lit(), `\`); !isQuoted {
			text = v.expandWith(expand.Document, redirect.Hdoc)
		}
		return &document{line: line{lineOf(redirect.Hdoc).number, text}}
	}
	return nil
}

// literal expands a word that is not split into fields.
func (v *variables) literal(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return v.expandWith(expand.Literal, word)
}

func (v *variables) expandWith(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) string {
	if !v.prepare(word) {
		return unknown
	}
	text, err := how(&v.config, word)
	if err != nil || len(text) > int(maxStatement) {
		return unknown
	}
	return text
}

// fields expands the words of a command or an array.
func (v *variables) fields(words ...*syntax.Word) []string {
	all := make([]string, 0, len(words))
	for _, word := range words {
		// Nearly every word of a long script is plain, and needs no expanding.
		if text := word.Lit(); text != "" && !strings.ContainsAny(text, `\{~`) {
			all = append(all, text)
			continue
		}
		fields := []string{unknown}
		if v.prepare(word) {
			if expanded, err := expand.Fields(&v.config, word); err == nil {
				fields = expanded
			}
		}
		all = append(all, fields...)
	}
	return all
}

// prepare makes unknown each variable in a node that the script has not set and gives no default.
// It returns false if the node has arithmetic on something unknown, which would pass for zero.
func (v *variables) prepare(node syntax.Node) bool {
	known := true
	for part := range syntax.Preorder(node) {
		switch part := part.(type) {
		case *syntax.ParamExp:
			if part.Param != nil && !hasDefault(part) && !v.Get(part.Param.Value).IsSet() {
				v.setString(part.Param.Value, unknown)
			}
			known = known && v.areKnown(part.Index)
		case *syntax.ArithmExp:
			known = known && v.areKnown(part.X)
		}
	}
	return known
}

func hasDefault(p *syntax.ParamExp) bool {
	defaults := []syntax.ParExpOperator{
		syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull,
	}
	return p.Exp != nil && slices.Contains(defaults, p.Exp.Op)
}

// areKnown says whether every value that some arithmetic reads is known.
func (v *variables) areKnown(expr syntax.ArithmExpr) bool {
	switch expr := expr.(type) {
	case *syntax.BinaryArithm:
		return (expr.Op == syntax.Assgn || v.areKnown(expr.X)) && v.areKnown(expr.Y)
	case *syntax.UnaryArithm:
		return v.areKnown(expr.X)
	case *syntax.ParenArithm:
		return v.areKnown(expr.X)
	case *syntax.Word:
		if name := expr.Lit(); syntax.ValidName(name) {
			return v.Get(name).IsSet() && !isUnknown(v.Get(name).Str)
		}
		return !isUnknown(v.literal(expr))
	}
	return true
}

// calculate evaluates arithmetic, with any assignments in it, and says whether its value is known.
func (v *variables) calculate(expr syntax.ArithmExpr) (value int, known bool) {
	if expr == nil {
		return 0, false
	}
	if v.areKnown(expr) {
		if value, err := expand.Arithm(&v.config, expr); err == nil {
			return value, true
		}
	}
	v.forgetAssigned(expr)
	return 0, false
}

func (v *variables) assignAll(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name != nil && !a.Naked {
			v.assign(a)
		}
	}
}

func (v *variables) assign(a *syntax.Assign) {
	name := a.Name.Value
	var words []string
	switch {
	case a.Array != nil:
		for _, element := range a.Array.Elems {
			if element.Value != nil {
				words = append(words, v.fields(element.Value)...)
			}
		}
		var all []string
		if a.Append {
			all = v.values[name].List
		}
		all = append(all, words...)
		v.set(name, arrayVariable(all))
		// The keys of an associative array are not followed, so it is taken only as a list of URLs.
		if len(a.Array.Elems) > 0 && a.Array.Elems[0].Index != nil || len(all) > maxStatementFiles {
			v.setString(name, unknown)
		}
	case a.Index != nil:
		words = []string{v.literal(a.Value)}
		v.setString(name, unknown)
	default:
		value := v.literal(a.Value)
		if a.Append {
			value = v.values[name].Str + value
		}
		if len(value) > int(maxStatement) {
			value = unknown
		}
		v.setString(name, value)
		// One URL alone is more likely a base than a file.
		if fields := strings.Fields(value); len(fields) > 1 && !a.Append {
			words = fields
		}
	}
	isNoURL := func(word string) bool { return !IsURL(word) || isUnknown(word) }
	if len(words) > 0 && !slices.ContainsFunc(words, isNoURL) {
		v.urlArrays = append(v.urlArrays, urlArray{lineOf(a), words})
	}
}

// forgetAssigned makes unknown every variable that may be assigned inside a node.
func (v *variables) forgetAssigned(node syntax.Node) {
	for part := range syntax.Preorder(node) {
		switch part := part.(type) {
		case *syntax.Assign:
			if part.Name != nil && part.Name.Value != "IFS" {
				v.setString(part.Name.Value, unknown)
			}
		case *syntax.UnaryArithm:
			v.forgetOperand(part.X)
		case *syntax.BinaryArithm:
			if op := part.Op.String(); strings.HasSuffix(op, "=") && !slices.Contains([]string{"==", "!=", "<=", ">="}, op) {
				v.forgetOperand(part.X)
			}
		case *syntax.CallExpr:
			for _, name := range variablesSetBy(part) {
				v.setString(name, unknown)
			}
			if changesArguments(part) {
				v.arguments = nil
			}
		}
	}
}

func (v *variables) forgetOperand(operand syntax.ArithmExpr) {
	if word, ok := operand.(*syntax.Word); ok && syntax.ValidName(word.Lit()) {
		v.setString(word.Lit(), unknown)
	}
}
