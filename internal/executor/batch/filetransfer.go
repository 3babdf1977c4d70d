package batch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

// With HTCondor's file transfer, a task's inputs, working directory and scratch are all under
// one folder on the node, which is sent back at the end. Queued jobs rely on these names.
const (
	transferDir     = "cargo"
	transferWork    = transferDir + "/work"
	transferScratch = transferDir + "/scratch"
	transferStdout  = transferDir + "/stdout"
)

var outputFiles = []string{transferDir, stdoutFile, stderrFile, resultFile}

func transferInput(i int) string { return transferDir + "/input" + strconv.Itoa(i+1) }

// isTransferred reports whether a program is sent with the job, as ./reduce is.
// Any other must be installed on the node.
func isTransferred(program string) bool {
	return strings.Contains(program, "/") && !filepath.IsAbs(program)
}

// checkTransferredOutputs refuses declared outputs that would stay behind on the node.
func checkTransferredOutputs(spec model.JobSpec) error {
	for _, output := range spec.OutputTemplates() {
		if spec.Transfer && output.Field != "stdout" && !filepath.IsLocal(output.Template) {
			return model.FieldErrorf(output.Field,
				"%q would not come back from the node: with `transfer`, give `%s` a path inside the working directory",
				output.Template, output.Field)
		}
	}
	return nil
}

// pack rewrites the job's spec for a node that shares no directory with this machine.
// Files travel under generated names, because HTCondor gives meaning to commas and other characters.
func (j *job) pack() error {
	spec := &j.spec
	j.links = map[string]string{}
	spec.Cargo = map[string]string{}

	var err error
	spec.Inputs = slices.Clone(spec.Inputs)
	for i, input := range spec.Inputs {
		if spec.Inputs[i], err = j.addTransfer(input, transferInput(i)); err != nil {
			return err
		}
	}
	with := map[string]string{}
	for name, path := range spec.With {
		if with[name], err = j.addTransfer(path, transferDir+"/with/"+name); err != nil {
			return err
		}
	}
	if args := spec.Spec.Command; len(args) > 0 && isTransferred(args[0]) {
		program, err := j.addTransfer(filepath.Join(spec.Spec.WorkDir, args[0]), transferDir+"/program")
		if err != nil {
			return err
		}
		spec.Spec.Command = slices.Concat([]string{"../../" + program}, args[1:])
	}
	if spec.Spec.Stdout != "" {
		spec.Spec.Stdout = "../../" + transferStdout
	}
	spec.With = with
	spec.Scratch = transferScratch
	spec.Spec.WorkDir = transferWork
	return nil
}

// addTransfer sends a file or a directory to dir on the node, and returns its path there.
func (j *job) addTransfer(from, dir string) (string, error) {
	to := filepath.Join(dir, filepath.Base(from))
	return to, filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := "file" + strconv.Itoa(len(j.links)+1)
		j.links[name] = path
		j.spec.Cargo[name] = to + strings.TrimPrefix(path, from)
		return nil
	})
}

// unpack moves the transferred files to their places on the node, and makes the spec's paths absolute.
func (s *jobSpec) unpack(sandbox string) error {
	for name, path := range s.Cargo {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.Rename(name, path); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o555); err != nil {
			return err
		}
	}
	for i, input := range s.Inputs {
		s.Inputs[i] = filepath.Join(sandbox, input)
	}
	for name, path := range s.With {
		s.With[name] = filepath.Join(sandbox, path)
	}
	s.Scratch = filepath.Join(sandbox, s.Scratch)
	s.Spec.WorkDir = filepath.Join(sandbox, s.Spec.WorkDir)
	return errors.Join(os.MkdirAll(s.Scratch, 0o777), os.MkdirAll(s.Spec.WorkDir, 0o777))
}

// removeInputs removes from the node whatever need not travel back.
func (s *jobSpec) removeInputs() error {
	var err error
	for _, place := range s.Cargo {
		err = cmp.Or(err, os.RemoveAll(place))
	}
	entries, _ := os.ReadDir(transferScratch)
	for _, entry := range entries {
		if entry.Name() != command.UploadFolder || s.Spec.UploadTo == "" {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(transferScratch, entry.Name())))
		}
	}
	if s.Confinement != nil {
		err = cmp.Or(err, removeSpecialFiles(transferDir))
	}
	// HTCondor holds a job if one of its output files is missing.
	for _, name := range []string{stdoutFile, stderrFile} {
		if !exists(name) {
			err = cmp.Or(err, os.WriteFile(name, nil, 0o600))
		}
	}
	return err
}

// removeSpecialFiles leaves only folders and plain files. HTCondor would follow
// a link, and so send back a file that the task itself was not allowed to read.
func removeSpecialFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Type().IsRegular() {
			return err
		}
		return os.Remove(path)
	})
}

// collectOutputs moves what came back to where a local task would have left it.
// Original is the spec as it was before pack.
func (j *job) collectOutputs(original jobSpec, stdout string) error {
	targets := map[string]string{
		transferWork:    original.Spec.WorkDir,
		transferScratch: original.Scratch,
		transferStdout:  stdout,
	}
	for i, input := range original.Inputs {
		targets[transferInput(i)] = filepath.Dir(input)
	}
	for name, target := range targets {
		if err := moveTree(j.path(name), target); err != nil {
			return fmt.Errorf("put the task's output in place: %w", err)
		}
	}
	return nil
}

// relocateOutputs makes a task's record describe its outputs as they are on this machine.
// The file of standard output had another path on the node, and a transfer changes files' times.
func relocateOutputs(record *model.Execution, workDir, stdout string) {
	if record == nil || len(record.Outputs) == 0 {
		return
	}
	if stdout != "" {
		record.Outputs[0].Path = strings.TrimPrefix(stdout, workDir+"/")
	}
	for i, output := range record.Outputs {
		path := output.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		if info, err := os.Stat(path); err == nil {
			record.Outputs[i].Modified = info.ModTime()
		}
	}
}

func moveTree(from, to string) error {
	if _, err := os.Lstat(from); to == "" || os.IsNotExist(err) {
		return nil
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o777)
		case os.Rename(path, target) == nil:
			return nil
		}
		// The target is on another filesystem, or in a folder that does not exist yet.
		if err := copyFile(path, target); err != nil {
			return err
		}
		return os.Remove(path)
	})
}
