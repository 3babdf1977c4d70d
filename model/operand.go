package model

import "strings"

// A Role is what a file is to one task. The zero Role is that of an ordinary input.
type Role struct {
	// Sidecar marks a file that is staged beside another, as an index is, and is not passed to the command.
	Sidecar bool `json:"sidecar,omitempty"`
	// Dir is set for a file inside a directory that is one input. It is that
	// directory's path, with which the file's own path begins.
	Dir string `json:"dir,omitempty"`
	// Column names the column of a list that gave the file.
	Column string `json:"column,omitempty"`
}

// An Operand is one of the inputs that a command is given: a file, or a whole directory.
type Operand struct {
	// Path and URL are those of the file or the directory.
	Path string
	URL  URL
	Dir  bool
	// Column names the column of a list that gave it, if the job uses that column.
	Column string

	// file is the index in Task.Files of the file, or of the first one in the directory.
	file int
	// depth is how many elements that file's path has below the directory.
	depth int
}

// Operands returns what {1}, {2} and so on stand for. Sidecars are left out,
// and the files of a directory count as one operand.
func (t Task) Operands() []Operand {
	operands := make([]Operand, 0, min(len(t.Files), 16))
	var seenDirs map[URL]bool
	for i, f := range t.Files {
		if f.Sidecar {
			continue
		}
		operand := Operand{Path: f.Path, Column: f.Column, file: i}
		if len(f.URLs) > 0 {
			operand.URL = f.URLs[0]
		}
		if f.Dir != "" {
			operand.Path, operand.Dir = f.Dir, true
			operand.depth = strings.Count(f.Path, "/") - strings.Count(f.Dir, "/")
			address, _, _ := strings.Cut(string(operand.URL), "?")
			operand.URL = URL(ancestor(address, operand.depth) + "/")
			if seenDirs[operand.URL] {
				continue
			}
			if seenDirs == nil {
				seenDirs = map[URL]bool{}
			}
			seenDirs[operand.URL] = true
		}
		operands = append(operands, operand)
	}
	return operands
}

// Staged returns where o is on disk, given the staged path of each of its task's files.
func (o Operand) Staged(inputs []string) string { return ancestor(inputs[o.file], o.depth) }

// ancestor removes the last few elements of a path.
func ancestor(path string, levels int) string {
	for range levels {
		path = path[:max(0, strings.LastIndexByte(path, '/'))]
	}
	return path
}
