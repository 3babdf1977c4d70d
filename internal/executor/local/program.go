package local

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/model"
)

// FindProgram returns the absolute path of what a job in workDir means by name.
func FindProgram(name, workDir string) (string, error) {
	if workDir != "" {
		if info, err := os.Stat(workDir); err != nil || !info.IsDir() {
			return "", model.Invalidf("the working directory %s is missing: create it, or choose another", workDir)
		}
	}
	inWorkDir := name
	if !filepath.IsAbs(name) {
		var err error
		if inWorkDir, err = filepath.Abs(filepath.Join(workDir, name)); err != nil {
			return "", err
		}
	}
	isPath := strings.Contains(name, "/")
	sought := name
	if isPath {
		sought = inWorkDir
	}
	if program, err := exec.LookPath(sought); err == nil {
		return program, nil
	}

	info, err := os.Stat(inWorkDir)
	isFile := err == nil && !info.IsDir()
	switch {
	case isFile && isPath:
		return "", model.FieldErrorf("command",
			"the command %s is not executable: run chmod +x %[1]s", name)
	case isFile:
		return "", model.FieldErrorf("command",
			"the command %s was not found on PATH: for the one in the working directory, write ./%[1]s", name)
	case strings.Contains(name, " "):
		return "", model.FieldErrorf("command",
			"the command %q was not found: drop the quotes around it, or give it to `shell`", name)
	default:
		return "", model.FieldErrorf("command",
			"the command %s was not found: check its spelling, or give its full path", name)
	}
}
