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
)

// With HTCondor's file transfer, a task runs in a copy of its surroundings
// under one folder. What it leaves there comes back.
const (
	cargoDir     = "cargo"
	cargoWork    = cargoDir + "/work"
	cargoScratch = cargoDir + "/scratch"
	cargoStdout  = cargoDir + "/stdout"
)

var carriedBack = []string{cargoDir, stdoutFile, stderrFile, resultFile}

func cargoInput(i int) string { return cargoDir + "/input" + strconv.Itoa(i+1) }

// isCarried tells a program such as ./reduce, which goes with the job, from one that the node must have.
func isCarried(program string) bool {
	return strings.Contains(program, "/") && !filepath.IsAbs(program)
}

// pack rewrites the order for a node that shares no directory with this
// machine. Files travel under made-up names, as HTCondor gives meaning to commas and more.
func (j *job) pack() error {
	o := &j.order
	j.links, o.Cargo = map[string]string{}, map[string]string{}
	carry := func(from, dir string) (string, error) {
		to := filepath.Join(dir, filepath.Base(from))
		return to, filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				name := "file" + strconv.Itoa(len(j.links)+1)
				j.links[name], o.Cargo[name] = path, to+strings.TrimPrefix(path, from)
			}
			return err
		})
	}
	var err error
	o.Inputs = slices.Clone(o.Inputs)
	for i, input := range o.Inputs {
		if o.Inputs[i], err = carry(input, cargoInput(i)); err != nil {
			return err
		}
	}
	with := map[string]string{}
	for name, path := range o.With {
		if with[name], err = carry(path, cargoDir+"/with/"+name); err != nil {
			return err
		}
	}
	if command := o.Spec.Command; len(command) > 0 && isCarried(command[0]) {
		program, err := carry(filepath.Join(o.Spec.WorkDir, command[0]), cargoDir+"/program")
		if err != nil {
			return err
		}
		o.Spec.Command = slices.Concat([]string{"../../" + program}, command[1:])
	}
	if o.Spec.Stdout != "" {
		o.Spec.Stdout = "../../" + cargoStdout
	}
	o.With, o.Scratch, o.Spec.WorkDir = with, cargoScratch, cargoWork
	return nil
}

// unpack lays out on the node what pack has sent, and makes the order's paths absolute.
func (o *order) unpack(sandbox string) error {
	for name, place := range o.Cargo {
		if err := errors.Join(os.MkdirAll(filepath.Dir(place), 0o777), os.Rename(name, place), os.Chmod(place, 0o555)); err != nil {
			return err
		}
	}
	for i, input := range o.Inputs {
		o.Inputs[i] = filepath.Join(sandbox, input)
	}
	for name, path := range o.With {
		o.With[name] = filepath.Join(sandbox, path)
	}
	o.Scratch, o.Spec.WorkDir = filepath.Join(sandbox, o.Scratch), filepath.Join(sandbox, o.Spec.WorkDir)
	return errors.Join(os.MkdirAll(o.Scratch, 0o777), os.MkdirAll(o.Spec.WorkDir, 0o777))
}

// lighten removes from the node whatever need not travel back.
func (o *order) lighten() error {
	var err error
	for _, place := range o.Cargo {
		err = cmp.Or(err, os.RemoveAll(place))
	}
	entries, _ := os.ReadDir(cargoScratch)
	for _, entry := range entries {
		if entry.Name() != "out" || o.Spec.UploadTo == "" {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(cargoScratch, entry.Name())))
		}
	}
	// HTCondor holds a job that lacks a file that it was to bring back.
	for _, name := range []string{stdoutFile, stderrFile} {
		if _, missing := os.Stat(name); missing != nil {
			err = cmp.Or(err, os.WriteFile(name, nil, 0o600))
		}
	}
	return err
}

// bringHome puts what came back where the task would have left it, had it run as the original order says.
func (j *job) bringHome(original order, stdout string) error {
	homes := map[string]string{cargoWork: original.Spec.WorkDir, cargoScratch: original.Scratch, cargoStdout: stdout}
	for i, input := range original.Inputs {
		homes[cargoInput(i)] = filepath.Dir(input)
	}
	for place, home := range homes {
		if err := moveTree(j.path(place), home); err != nil {
			return fmt.Errorf("put the task's output in place: %w", err)
		}
	}
	return nil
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
		return errors.Join(copyFile(path, target), os.Remove(path)) // to another filesystem, or into a new folder
	})
}
