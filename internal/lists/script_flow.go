package lists

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func (s *script) followAll(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.follow(stmt)
	}
}

// follow finds the files that one statement would download.
func (s *script) follow(stmt *syntax.Stmt) {
	if !s.step(lineOf(stmt)) {
		return
	}
	s.nesting++
	defer func() { s.nesting-- }()

	s.followSubstitutions(stmt)
	input := s.documentOf(stmt)
	if input == nil {
		s.followCommand(stmt)
		return
	}
	outer := s.stdin
	s.stdin = input
	s.followCommand(stmt)
	s.stdin = outer
	if !input.gaveFiles && !s.captured {
		s.emitDocument(input)
	}
}

// followSubstitutions follows the commands in a statement's own $(…) and <(…).
func (s *script) followSubstitutions(stmt *syntax.Stmt) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			return node == stmt // Any other is followed in its turn.
		case *syntax.CmdSubst:
			s.followInSubshell(node.Stmts, true)
		case *syntax.ProcSubst:
			s.followInSubshell(node.Stmts, s.captured)
		}
		return true
	})
}

// step counts one step against the limits, and says whether to go on.
func (s *script) step(at line) bool {
	s.steps++
	if s.err == nil && (s.steps > maxIdleSteps || s.nesting > maxNesting) {
		s.err = at.errorf("following the script passes the limit of %d steps without a file, or of %d levels: "+
			"put its URLs in a list, one a line", maxIdleSteps, maxNesting)
	}
	return s.err == nil
}

func (s *script) followCommand(stmt *syntax.Stmt) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		s.followCall(cmd, stmt)
	case *syntax.DeclClause:
		s.declare(cmd)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			s.functions[cmd.Name.Value] = cmd.Body
		}
	case *syntax.Block:
		s.followAll(cmd.Stmts)
	case *syntax.Subshell:
		s.followInSubshell(cmd.Stmts, s.captured)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			s.follow(cmd.Stmt)
		}
	case *syntax.BinaryCmd:
		s.followChain(cmd)
	case *syntax.IfClause:
		for clause := cmd; clause != nil; clause = clause.Else {
			s.followAll(clause.Cond)
			s.followBranch(clause.Then...)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			s.followBranch(item.Stmts...)
		}
	case *syntax.ForClause:
		s.followFor(cmd)
	case *syntax.WhileClause:
		s.followWhile(cmd)
	case *syntax.ArithmCmd:
		s.calculate(cmd.X)
	case *syntax.LetClause:
		for _, expr := range cmd.Exprs {
			s.calculate(expr)
		}
	}
}

// followChain follows commands that are joined by &&, || or a pipe. The parser nests
// them to the left, but a script may join thousands, so they do not count as levels.
func (s *script) followChain(last *syntax.BinaryCmd) {
	var links []*syntax.BinaryCmd
	for link, isLink := last, true; isLink; link, isLink = link.X.Cmd.(*syntax.BinaryCmd) {
		links = append(links, link)
	}
	before := s.files
	s.follow(links[len(links)-1].X)
	for _, link := range slices.Backward(links) {
		// What follows "||" after a download is another way to get the same file.
		if link.Op != syntax.OrStmt || s.files == before {
			s.followBranch(link.Y)
		}
	}
}

// followUnknownLoop follows a loop whose rounds cannot be counted. It goes round
// once with nothing known of what changes, so the first round never passes for all.
func (s *script) followUnknownLoop(loop syntax.Node, body []*syntax.Stmt) {
	s.forgetAssigned(loop)
	for _, function := range s.functionsCalledFrom(loop) {
		s.forgetAssignedByFunction(function)
	}
	s.followBranch(body...)
}

// functionsCalledFrom returns the bodies of the functions that a node calls, directly or through others.
func (s *script) functionsCalledFrom(node syntax.Node) (bodies []*syntax.Stmt) {
	seen := map[*syntax.Stmt]bool{}
	for callers := []syntax.Node{node}; len(callers) > 0; callers = callers[1:] {
		for part := range syntax.Preorder(callers[0]) {
			call, isCall := part.(*syntax.CallExpr)
			if !isCall {
				continue
			}
			body := s.functions[commandName(call)]
			if body != nil && !seen[body] {
				seen[body] = true
				bodies = append(bodies, body)
				callers = append(callers, body)
			}
		}
	}
	return bodies
}

func (s *script) followFor(loop *syntax.ForClause) {
	switch header := loop.Loop.(type) {
	case *syntax.WordIter:
		values := s.arguments
		if header.InPos.IsValid() {
			values = s.fields(header.Items...)
		}
		for _, value := range values {
			s.setString(header.Name.Value, value)
			s.followAll(loop.Do)
		}
	case *syntax.CStyleLoop:
		s.calculate(header.Init)
		for s.step(lineOf(loop)) {
			condition, known := s.calculate(header.Cond)
			if !known {
				s.followUnknownLoop(loop, loop.Do)
			}
			if !known || condition == 0 {
				return
			}
			s.followAll(loop.Do)
			s.calculate(header.Post)
		}
	}
}

// followWhile goes round once for each line, if the loop reads a here-document.
func (s *script) followWhile(loop *syntax.WhileClause) {
	read := findRead(loop.Cond)
	if read == nil || s.stdin == nil || loop.Until {
		s.followUnknownLoop(loop, slices.Concat(loop.Cond, loop.Do))
		return
	}
	input, before := s.stdin, s.files
	names := variablesSetBy(read)
	s.stdin = nil
	for text := range strings.Lines(input.text) {
		if isBlankOrComment(trim(text)) || !s.step(lineOf(loop)) {
			continue
		}
		// An assignment before the command, as in IFS=, read, holds for that command alone.
		separators := s.Get("IFS")
		s.assignAll(read.Assigns)
		fields := expand.ReadFields(&s.config, trim(text), len(names), true)
		s.set("IFS", separators)

		fields = append(fields, make([]string, len(names))...)
		for i, name := range names {
			s.setString(name, fields[i])
		}
		s.followAll(loop.Do)
	}
	s.stdin = input
	input.gaveFiles = input.gaveFiles || s.files > before
}

// findRead returns the call of read that begins a loop's condition, or nil.
func findRead(condition []*syntax.Stmt) *syntax.CallExpr {
	if len(condition) == 0 {
		return nil
	}
	switch cmd := condition[0].Cmd.(type) {
	case *syntax.BinaryCmd:
		return findRead([]*syntax.Stmt{cmd.X})
	case *syntax.CallExpr:
		if commandName(cmd) == "read" {
			return cmd
		}
	}
	return nil
}

// commandName is the first word of a call, if that is plain text.
func commandName(call *syntax.CallExpr) string {
	if len(call.Args) == 0 {
		return ""
	}
	return call.Args[0].Lit()
}

func (s *script) followCall(call *syntax.CallExpr, stmt *syntax.Stmt) {
	if len(call.Args) == 0 {
		s.assignAll(call.Assigns)
		return
	}
	args := s.fields(call.Args...)
	if len(args) == 0 {
		return
	}
	if body := s.functions[args[0]]; body != nil {
		s.followFunction(body, args[1:])
		return
	}
	switch args[0] {
	case "cd":
		s.changeDir(args[len(args)-1])
	case "shift":
		s.arguments = shift(args[1:], s.arguments)
	case "set":
		if operands, found := operandsOfSet(args[1:]); found {
			s.arguments = operands
		}
	default:
		for _, name := range variablesSetBy(call) {
			s.setString(name, unknown)
		}
		s.followProgram(args, stmt)
	}
}

// changeDir follows cd. A directory that is not below the first one is no part of a file's name.
func (s *script) changeDir(to string) {
	s.dir = path.Join(s.dir, to)
	if to == "-" || to == "cd" || isUnknown(to) || path.IsAbs(to) || strings.HasPrefix(s.dir, ".") {
		s.dir = ""
	}
}
