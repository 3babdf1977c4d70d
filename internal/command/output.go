package command

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
)

// An Output is one of the paths that a job's templates give for a task.
type Output struct {
	// Field and Name are as in model.OutputTemplate.
	Field, Name string
	// Path begins with "{out}" for a file that is to be uploaded, until the attempt has started.
	Path string
	// Temporary is the absolute path at which the command writes it. It is set only if Name is.
	Temporary string
	// IsDir says that the template ends in a slash, so the command expects a folder to be there.
	IsDir bool
	// Exact is false for a path that depends on a shared file's name, until the attempt has started.
	Exact bool
}

// An outputTemplate is a model.OutputTemplate that has been scanned.
type outputTemplate struct {
	model.OutputTemplate
	text text
}

// compileOutputs reads a job's output templates. Words are those of its command.
func compileOutputs(spec model.JobSpec, names *scanner, words []text) ([]outputTemplate, error) {
	var templates []outputTemplate
	for _, written := range spec.OutputTemplates() {
		template, err := compileOutput(written, names)
		if err != nil {
			return nil, err
		}
		usesIt := func(p part) bool { return p.kind == kindOutput && p.name == written.Name }
		if written.Name != "" && !slices.ContainsFunc(slices.Concat(words...), usesIt) {
			return nil, model.FieldErrorf("output",
				"the command never uses {%s}: write that where it names %q, or use `stdout` for what it prints",
				written.Name, written.Template)
		}
		templates = append(templates, template)
	}
	return templates, nil
}

var singleBraces = regexp.MustCompile(`\{([^{}]+)\}`)

// compileOutput allows only placeholders whose values are known before any file is staged.
func compileOutput(written model.OutputTemplate, names *scanner) (outputTemplate, error) {
	field := written.Field
	scanned, err := names.scan(written.Template)
	if err != nil {
		return outputTemplate{}, &model.FieldError{Field: field, Err: err}
	}
	if written.Template == "" {
		return outputTemplate{}, model.FieldErrorf(field, "`%s` is empty: name a file, as in out/{/.}.txt", field)
	}
	for _, braces := range singleBraces.FindAllStringSubmatch(written.Template, -1) {
		if _, known := names.lookUp(braces[1]); !known && names.knowsColumns {
			return outputTemplate{}, model.FieldErrorf(field,
				"%s in `%s` is neither a placeholder nor a column of the list: use {/.}, {path}, {key} or {#}", braces[0], field)
		}
	}
	for _, p := range scanned {
		if !p.mayNameOutput(written.Template) {
			return outputTemplate{}, model.FieldErrorf(field,
				"`%s` cannot use %s there: name the file after {/.}, {path}, {key} or {#}, as in out/{/.}.txt", field, p.written)
		}
	}
	return outputTemplate{written, scanned}, nil
}

func (p part) mayNameOutput(template string) bool {
	switch p.kind {
	case kindInput, kindWith:
		return p.onlyName()
	case kindOut:
		return strings.HasPrefix(template, "{out}/")
	case kindScratch, kindSlot, kindOutput:
		return false
	default:
		return true
	}
}

// expandOutputs fills in every template. The declared outputs of one folder
// share a temporary folder, so that they lie beside each other there too.
func expandOutputs(templates []outputTemplate, from values) ([]Output, error) {
	from.forOutput = true
	var outputs []Output
	for _, template := range templates {
		output, err := template.expand(from)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(outputs, func(o Output) bool { return o.Path == output.Path }); i >= 0 {
			return nil, model.FieldErrorf(output.Field, "`%s` and `%s` both name %q: give each a file of its own",
				outputs[i].Field, output.Field, output.Path)
		}
		if output.Name != "" {
			if output.Temporary, err = temporaryPath(output.Path, outputs); err != nil {
				return nil, err
			}
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func temporaryPath(path string, earlier []Output) (string, error) {
	folder := atomicfile.TemporaryPath(path)
	for _, other := range earlier {
		if other.Name != "" && filepath.Dir(other.Path) == filepath.Dir(path) {
			folder = filepath.Dir(other.Temporary)
		}
	}
	return filepath.Abs(filepath.Join(folder, filepath.Base(path)))
}

func (t outputTemplate) expand(from values) (Output, error) {
	if n := from.count(t.text...); n > 1 {
		return Output{}, model.FieldErrorf(t.Field,
			"`%s` names a file for each of the task's %d inputs: use {1/.}, {key} or {#}", t.Field, n)
	}
	name, err := t.text.fill(from, 0)
	if err != nil {
		return Output{}, err
	}
	// What the user wrote decides the folder. Values from elsewhere may only lead down from it.
	if first := slices.IndexFunc(t.text, part.untrusted); first >= 0 {
		trusted, _ := t.text[:first].fill(from, 0) // the whole has just been filled
		folder, _ := filepath.Split(trusted)
		below := name[len(folder):]
		if !filepath.IsLocal(below) || filepath.Clean(below) == "." {
			return Output{}, fmt.Errorf("`%s` would be %q, which is no file inside %q: correct the value in the list",
				t.Field, name, filepath.Clean(folder))
		}
	}
	output := Output{Field: t.Field, Name: t.Name, Path: filepath.Clean(name), IsDir: strings.HasSuffix(name, "/")}
	output.Exact = from.staged() || !slices.ContainsFunc(t.text, func(p part) bool { return p.kind == kindWith })
	base := filepath.Base(output.Path)
	if output.IsDir && t.Name == "" || base == "." || base == ".." || base == "/" {
		return Output{}, model.FieldErrorf(t.Field, "`%s` is a folder, %q: name a file in it, such as {/.}.txt", t.Field, name)
	}
	switch {
	case strings.HasPrefix(t.Template, "{out}/"):
	case from.attempt.PlaceOutput != nil:
		output.Path = from.attempt.PlaceOutput(output.Path)
	case !filepath.IsAbs(name):
		output.Path = filepath.Join(from.spec.WorkDir, name)
	}
	return output, nil
}
