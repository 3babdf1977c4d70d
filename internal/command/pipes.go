package command

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// pipeStatus returns the last failure among its arguments. Death by SIGPIPE
// is none, except at the end of the pipe, where no later part has closed it.
const pipeStatus = `sluice_pipe() { local s=0; ` +
	`while (($#)); do (($1 == 0 || ($1 == 141 && $# > 1))) || s=$1; shift; done; ` +
	`return $s; }; `

// failWithPipes makes each pipe of a script fail when any part of it does, and
// returns what must precede the script. Bash's own pipefail would also fail
// `zcat {} | head`, and forgiving its status afterwards would hide what it had
// cut short, so each pipe is checked where it stands.
func failWithPipes(file *syntax.File, source string) (preamble string) {
	if strings.Contains(source, "pipefail") || strings.Contains(source, "PIPESTATUS") {
		return "set -o pipefail; " // the script looks after its pipes itself
	}
	var pipes []*syntax.Stmt
	inner := map[*syntax.Stmt]bool{}
	for node := range syntax.Preorder(file) {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
			inner[pipe.X] = true
			inner[pipe.Y] = true
			if !inner[stmt] {
				pipes = append(pipes, stmt)
			}
		}
	}
	for _, stmt := range pipes {
		call := &syntax.Lit{Value: `sluice_pipe "${PIPESTATUS[@]}"`}
		check := &syntax.CallExpr{Args: []*syntax.Word{{Parts: []syntax.WordPart{call}}}}
		stmt.Cmd = &syntax.Block{Stmts: []*syntax.Stmt{{Cmd: stmt.Cmd}, {Cmd: check}}}
		preamble = pipeStatus
	}
	return preamble
}
