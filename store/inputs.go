package store

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// An Input is a file as it stood when a task was planned. The catalog keeps
// inputs in gob and JSON too, so the names of these fields are a stored format.
type Input struct {
	File     model.FileID
	Revision int64
	Role     model.Role `json:",omitzero"`
}

// formatInputs writes each input as "FILE.REVISION", with spaces between them.
// One that has a role is followed by "?" and that role.
func formatInputs(inputs []Input) string {
	text := make([]byte, 0, 32)
	for i, in := range inputs {
		if i > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(text, int64(in.File), 10)
		text = append(text, '.')
		text = strconv.AppendInt(text, in.Revision, 10)
		if in.Role != (model.Role{}) {
			text = append(text, '?')
			text = append(text, formatRole(in.Role)...)
		}
	}
	return string(text)
}

// parseInputs reads what formatInputs wrote, and so expects no errors.
func parseInputs(text string) []Input {
	var inputs []Input
	for field := range strings.FieldsSeq(text) {
		numbers, role, hasRole := strings.Cut(field, "?")
		file, revision, _ := strings.Cut(numbers, ".")
		id, _ := strconv.ParseInt(file, 10, 64)
		in := Input{File: model.FileID(id)}
		in.Revision, _ = strconv.ParseInt(revision, 10, 64)
		if hasRole {
			in.Role = parseRole(role)
		}
		inputs = append(inputs, in)
	}
	return inputs
}

// formatRole writes "SIDECAR/DIR/COLUMN", with the names escaped as in a query.
func formatRole(role model.Role) string {
	sidecar := ""
	if role.Sidecar {
		sidecar = "s"
	}
	return sidecar + "/" + url.QueryEscape(role.Dir) + "/" + url.QueryEscape(role.Column)
}

func parseRole(text string) model.Role {
	sidecar, names, _ := strings.Cut(text, "/")
	dir, column, _ := strings.Cut(names, "/")
	role := model.Role{Sidecar: sidecar != ""}
	role.Dir, _ = url.QueryUnescape(dir)
	role.Column, _ = url.QueryUnescape(column)
	return role
}
