package lists

import (
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file decides how long an assignment lasts. A value that outlived its
// function, subshell or branch would give the URL of another file.

// savedValues has the values that some variables had earlier.
type savedValues map[string]expand.Variable

// save keeps the first value that it is given for a name. It does nothing for a nil map.
func (saved savedValues) save(name string, value expand.Variable) {
	if _, has := saved[name]; !has && saved != nil {
		saved[name] = value
	}
}

func (v *variables) restore(saved savedValues) {
	for name, value := range saved {
		v.set(name, value)
	}
}

// trackChanges follows some statements, and returns the earlier values of the variables that they set.
func (s *script) trackChanges(stmts []*syntax.Stmt) savedValues {
	outer := s.replaced
	replaced := savedValues{}
	s.replaced = replaced
	s.followAll(stmts)
	s.replaced = outer
	for name, value := range replaced {
		outer.save(name, value)
	}
	return replaced
}

// followBranch follows statements that may or may not run. What they change is unknown afterwards.
func (s *script) followBranch(stmts ...*syntax.Stmt) {
	arguments := s.arguments
	for name, before := range s.trackChanges(stmts) {
		now := s.values[name]
		if name != "IFS" && (now.Set != before.Set || now.Str != before.Str || !slices.Equal(now.List, before.List)) {
			s.setString(name, unknown)
		}
	}
	if !slices.Equal(s.arguments, arguments) {
		s.arguments = []string{unknown}
	}
}

// followInSubshell follows statements whose variables and directory do not outlast them.
func (s *script) followInSubshell(stmts []*syntax.Stmt, captured bool) {
	outerArguments, outerDir, outerCaptured := s.arguments, s.dir, s.captured
	s.captured = captured
	s.restore(s.trackChanges(stmts))
	s.arguments, s.dir, s.captured = outerArguments, outerDir, outerCaptured
}

// followFunction follows one call of a function.
func (s *script) followFunction(body *syntax.Stmt, arguments []string) {
	outerArguments, outerLocals := s.arguments, s.locals
	s.arguments, s.locals = arguments, savedValues{}
	s.follow(body)
	s.restore(s.locals)
	s.arguments, s.locals = outerArguments, outerLocals
}

// forgetAssignedByFunction makes unknown what a call may assign, but for the function's own arguments and variables.
func (s *script) forgetAssignedByFunction(body *syntax.Stmt) {
	arguments := s.arguments
	outer := savedValues{}
	for _, name := range leadingLocals(body) {
		outer.save(name, s.values[name])
	}
	s.forgetAssigned(body)
	s.restore(outer)
	s.arguments = arguments
}

// leadingLocals names the variables that a function makes local before it does anything else.
// One that it declares later may have been assigned already, which changes the caller's.
func leadingLocals(body *syntax.Stmt) (names []string) {
	block, isBlock := body.Cmd.(*syntax.Block)
	if !isBlock {
		return nil
	}
	for _, stmt := range block.Stmts {
		clause, isDeclaration := stmt.Cmd.(*syntax.DeclClause)
		if !isDeclaration {
			break
		}
		locals := localsOf(clause)
		if locals == nil {
			break
		}
		names = append(names, locals...)
	}
	return names
}

// declare follows local, export and their like.
func (s *script) declare(clause *syntax.DeclClause) {
	for _, name := range localsOf(clause) {
		s.locals.save(name, s.values[name])
	}
	s.assignAll(clause.Args)
}

// localsOf names the variables that a declaration makes local, if it is in a function.
func localsOf(clause *syntax.DeclClause) (names []string) {
	isGlobalFlag := func(a *syntax.Assign) bool { return a.Name == nil && a.Value != nil && a.Value.Lit() == "-g" }
	if clause.Variant.Value == "export" || clause.Variant.Value == "readonly" || slices.ContainsFunc(clause.Args, isGlobalFlag) {
		return nil
	}
	for _, a := range clause.Args {
		if a.Name != nil {
			names = append(names, a.Name.Value)
		}
	}
	return names
}

// variablesSetBy names the variables that a call of one of the shell's own commands sets or unsets.
func variablesSetBy(call *syntax.CallExpr) []string {
	command := commandName(call)
	var operands []*syntax.Word
	switch {
	case slices.Contains([]string{"read", "mapfile", "readarray", "getopts", "unset"}, command):
		operands = call.Args[1:]
	case command == "printf" && len(call.Args) > 2 && call.Args[1].Lit() == "-v":
		operands = call.Args[2:3]
	}
	var names []string
	for _, operand := range operands {
		if syntax.ValidName(operand.Lit()) {
			names = append(names, operand.Lit())
		}
	}
	if names == nil && command == "read" {
		return []string{"REPLY"}
	}
	return names
}
