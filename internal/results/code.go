package results

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

// maxHashedSize keeps a start quick. A larger file is known by its size and time.
const maxHashedSize = 64 << 20

var (
	// wrappers run the program that one of their arguments names.
	wrappers = regexp.MustCompile(
		`^(env|nice|nohup|time|timeout|exec|command|stdbuf|ionice|taskset|numactl|xargs|srun|mpirun|mpiexec|uv|conda|micromamba)$`)
	// interpreters run the first file that their arguments name, whatever it is called.
	interpreters = regexp.MustCompile(
		`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|pypy\d*|perl|ruby|Rscript|julia|node|lua[\d.]*|php|tclsh|octave|gnuplot)$`)
	// programFromFile run the file that follows -f.
	programFromFile = regexp.MustCompile(`^([gmn]?awk|sed|jq|make|psql)$`)
	scriptSuffixes  = strings.Fields(".sh .bash .py .pl .rb .R .r .jl .js .lua .php .tcl .awk .jar .sif .C .ncl .nco .smk .nf")
	// executableMagic is how scripts, ELF files and Mach-O files begin.
	executableMagic = [][]byte{[]byte("#!"), []byte("\x7fELF"), {0xcf, 0xfa, 0xed, 0xfe}, {0xca, 0xfe, 0xba, 0xbe}}
)

// FindCode returns the programs and scripts that a job names, and the files of its Depends, as they are now.
//
// Other files among the arguments are left out, because tasks may well write to them, as to a log or a database.
func FindCode(job model.JobSpec, env []string) ([]model.Dependency, error) {
	if job.OwnCommand {
		return nil, nil // The daemon reads no file on an author's word.
	}
	finder := codeFinder{workDir: job.WorkDir}
	for _, name := range job.Depends {
		if err := finder.add(name, outputs.Resolve(name, job.WorkDir)); err != nil {
			return nil, model.FieldErrorf("depends", "`depends` must name a file or folder that can be read: %w", err)
		}
	}
	for _, words := range command.Calls(job, env) {
		finder.addCall(words)
	}
	return finder.found, nil
}

type codeFinder struct {
	workDir string
	found   []model.Dependency
}

func (f *codeFinder) addCall(words []string) {
	expectsProgram := true
	expectsScript := false
	program := ""
	for i, word := range words {
		path := outputs.Resolve(word, f.workDir)
		if expectsProgram && !strings.Contains(word, "/") {
			if found, err := exec.LookPath(word); err == nil {
				path = found
			}
		}
		isFile := word != "" && isRegular(path)
		switch {
		case expectsProgram && (i == 0 || isFile):
			program = filepath.Base(word)
			expectsProgram = wrappers.MatchString(program)
			expectsScript = interpreters.MatchString(program)
		case expectsScript && (word == "-c" || word == "-e"):
			expectsScript = false // the script is the next word itself
			continue
		case expectsScript && words[i-1] == "-m":
			expectsScript = false
			word = strings.ReplaceAll(word, ".", "/") + ".py"
			path = outputs.Resolve(word, f.workDir)
		case expectsScript && !strings.HasPrefix(word, "-"):
			expectsScript = false
		case i > 0 && words[i-1] == "-f" && programFromFile.MatchString(program):
			// This word is the program's own script.
		case !isFile || !looksLikeCode(path):
			continue
		}
		if word != "" && isRegular(path) {
			_ = f.add(word, path) // a program that can be run but not read has no version to compare
		}
	}
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func looksLikeCode(path string) bool {
	if slices.Contains(scriptSuffixes, filepath.Ext(path)) {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 4)
	_, _ = file.Read(start) // what cannot be read matches nothing
	return slices.ContainsFunc(executableMagic, func(magic []byte) bool { return bytes.HasPrefix(start, magic) })
}

func (f *codeFinder) add(name, path string) error {
	if slices.ContainsFunc(f.found, func(d model.Dependency) bool { return d.Name == name }) {
		return nil
	}
	version, err := versionOf(path)
	if err == nil {
		f.found = append(f.found, model.Dependency{Kind: model.CodeDependency, Name: name, Location: path, Version: version})
	}
	return err
}

// versionOf returns text that changes whenever the content of a file or folder does.
func versionOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	switch {
	case info.IsDir():
		err = describeTree(hash, path)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%q is not a plain file", path)
	case info.Size() > maxHashedSize:
		return fmt.Sprintf("%d bytes, modified at %d", info.Size(), info.ModTime().Unix()), nil
	default:
		err = copyFile(hash, path)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// describeTree writes the name and version of each file in a folder. It skips
// hidden files and Python's caches, which change while the code does not.
func describeTree(to io.Writer, dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skip := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__"
		path := filepath.Join(dir, name)
		switch {
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip || !isRegular(path):
			return nil
		}
		version, err := versionOf(path)
		fmt.Fprintf(to, "%q %s\n", name, version)
		return err
	})
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
