package command

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

var singleBraces = regexp.MustCompile(`\{([^{}]+)\}`)

// compileOutput reads the template of --stdout. Its paths must be known before any file is staged.
func compileOutput(written string, names *vocabulary) (text, error) {
	if written == "" {
		return nil, nil
	}
	t, err := names.scan(written)
	if err != nil {
		return nil, err
	}
	for _, stray := range singleBraces.FindAllStringSubmatch(written, -1) {
		if _, known := names.lookUp(stray[1]); !known && names.complete {
			return nil, model.Invalidf("{%s} in --stdout is neither a placeholder nor a column of the list: use {/.}, {path}, {key} or {#}", stray[1])
		}
	}
	for _, p := range t {
		staged := (p.kind == kindInput || p.kind == kindWith) && p.modifier != "/" && p.modifier != "/."
		if staged || p.kind == kindScratch || p.kind == kindSlot || p.kind == kindOut && !strings.HasPrefix(written, "{out}/") {
			return nil, model.Invalidf("--stdout cannot use %s there: name the file after {/.}, {path}, {key} or {#}, as in out/{/.}.txt", p.written)
		}
	}
	return t, nil
}

func outputPath(t text, workDir string, from values) (string, error) {
	if t == nil {
		return "", nil
	}
	if n := from.spread(t...); n > 1 {
		return "", model.Invalidf("--stdout names a file for each of the task's %d inputs: use {1/.}, {key} or {#}", n)
	}
	name, err := t.fill(from, 0)
	if err != nil {
		return "", err
	}
	// What the user wrote decides the folder; values from elsewhere may only lead down from it.
	if first := slices.IndexFunc(t, part.foreign); first >= 0 {
		own, _ := t[:first].fill(from, 0)
		folder, _ := filepath.Split(own)
		if below := name[len(folder):]; !filepath.IsLocal(below) || filepath.Clean(below) == "." {
			return "", fmt.Errorf("--stdout would be %q, which is no file inside %q: correct the value in the list", name, filepath.Clean(folder))
		}
	}
	if strings.HasSuffix(name, "/") {
		return "", model.Invalidf("--stdout %s is a folder: name a file in it, as in %[1]s{/.}.txt", name)
	}
	if filepath.IsAbs(name) || len(t) > 1 && t[1].kind == kindOut {
		return filepath.Clean(name), nil
	}
	return filepath.Join(workDir, name), nil
}
