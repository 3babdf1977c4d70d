package app

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/model"
)

// program reads a <program>, a <filter> or a <python>. Location is that of the description.
func (r *attributeReader) program(e *element, location string) *Program {
	p := &Program{Line: e.line, Filter: e.name == "filter", Command: r.text(e, "command")}
	for _, arg := range e.all("arg") {
		p.Args = append(p.Args, r.expand(arg, string(arg.text)))
	}
	if e.name == "python" {
		r.required(e, "src")
		p.Command = cmp.Or(p.Command, "python3")
		p.Options = []string{"-m", "sluice.gates"}
		p.Args = []string{r.required(e, "function")}
	}
	locate := func(reference string) (string, error) { return resolve(location, reference) }
	p.Source = optional(r, e, "src", "", locate)
	p.Folder = optional(r, e, "folder", "", locate)
	p.Digest = optional(r, e, "sha256", "", parseSHA256)
	switch {
	case p.Source == "" && p.Command == "":
		r.fail(e, `<%s> needs src="…" for code to ship, or command="…" for a program that is installed`, e.name)
	case p.Source == "" && p.Digest != "":
		r.fail(e, `a sha256 checks the code at src="…", and there is none`)
	case IsURL(p.Folder):
		r.fail(e, "only a local folder can be shipped: for a URL, pack the code into one file, as Python's zipapp does")
	case IsURL(p.Source) && p.Digest == "":
		r.fail(e, `code from a URL needs sha256="…", as sha256sum prints it`)
	case p.Folder != "":
		if _, err := p.SourceInFolder(); err != nil {
			r.fail(e, "%w", err)
		}
	}
	return p
}

// SourceInFolder returns the path of Source relative to Folder.
func (p *Program) SourceInFolder() (string, error) {
	folder, folderErr := filepath.Abs(p.Folder)
	source, sourceErr := filepath.Abs(p.Source)
	if err := cmp.Or(folderErr, sourceErr); err != nil {
		return "", err
	}
	relative, err := filepath.Rel(folder, source)
	if err != nil || p.Source == "" || IsURL(p.Source) || !filepath.IsLocal(relative) {
		return "", errors.New(`src="…" must name a file inside the folder; both are relative to the description`)
	}
	return relative, nil
}

func parseSHA256(text string) (model.Digest, error) { return model.ParseDigest(model.SHA256, text) }

// IsURL tells a URL from a path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// resolve returns the location of a file that a description refers to.
func resolve(description, reference string) (string, error) {
	switch {
	case IsURL(reference), filepath.IsAbs(reference) && !IsURL(description):
		return reference, nil
	case !IsURL(description):
		return filepath.Join(filepath.Dir(description), reference), nil
	}
	base, err := model.URL(description).Parse()
	if err != nil {
		return "", err
	}
	return base.ResolveReference(&url.URL{Path: reference}).String(), nil
}
