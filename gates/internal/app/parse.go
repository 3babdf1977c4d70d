package app

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/model"
)

const (
	// MaxSize is the size of the largest description, in bytes.
	MaxSize = 1 << 20
	// MaxCopies is the most copies of stages that an application may have in all.
	MaxCopies = 1024

	defaultCheckpoint = 10 * time.Second
)

// Parse reads the description that was found at location, a path or a URL.
// Settings replace its defaults, and builtins names the stages that are built
// in. Every error matches [model.ErrInvalid].
func Parse(text []byte, location string, settings map[string]string, builtins []string) (*App, error) {
	a := &App{Location: model.Redact(location), Nodes: map[string]Node{}}
	root, err := a.readTree(text)
	if err != nil {
		return nil, err
	}
	r := &attributeReader{app: a, settings: map[string]string{}}
	r.checkGrammar(root)
	r.readSettings(root, settings)

	a.Name = cmp.Or(r.text(root, "name"), strings.TrimSuffix(path.Base(a.Location), ".xml"))
	a.Algorithm = Algorithm(r.choice(root, "adaptation", string(ByModel), string(ByQueues)))
	a.Checkpoint = optional(r, root, "checkpoint", defaultCheckpoint, parseDuration)
	nodes := map[string]bool{Launcher: true}
	for _, e := range root.all("node") {
		a.Nodes[r.name(e, nodes)] = r.node(e)
	}
	stages := map[string]bool{}
	for _, e := range root.all("dataset", "stage") {
		s := &Stage{Name: r.name(e, stages), Line: e.line, Copies: 1}
		if e.name == "dataset" {
			r.dataset(e, s)
		} else {
			r.stage(e, s, location, builtins)
		}
		a.Stages = append(a.Stages, s)
	}
	if len(a.Stages) == 0 {
		r.fail(root, "the application has no <stage>")
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := a.validate(); err != nil {
		return nil, err
	}
	return a, nil
}

func (r *attributeReader) readSettings(root *element, given map[string]string) {
	taken := map[string]bool{}
	for _, e := range root.all("setting") {
		name := r.name(e, taken)
		value, isGiven := given[name]
		if !isGiven {
			value = r.text(e, "default")
		}
		r.settings[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !taken[name] && r.err == nil {
			r.err = model.Invalidf("%s has no setting %q; it has %s",
				r.app.Location, name, list(slices.Sorted(maps.Keys(taken))))
		}
	}
}

func (r *attributeReader) node(e *element) Node {
	return Node{
		Needs: gates.Needs{
			CPUs:   optional(r, e, "cpus", 0, countUpTo(1<<16)),
			Memory: optional(r, e, "memory", 0, parseSize),
		},
		Hosts: strings.Fields(strings.ReplaceAll(r.text(e, "hosts"), ",", " ")),
	}
}

func (r *attributeReader) dataset(e *element, s *Stage) {
	if r.app.Dataset() != nil {
		r.fail(e, "an application has one <dataset> at most: several stages can read it")
	}
	r.app.Input = r.text(e, "url")
	r.app.InputSetting = e.setting("url")
	s.Rate = optional(r, e, "rate", 0, parseRate)
	s.Dataset = &Dataset{
		Deadline:   optional(r, e, "deadline", 0, parseDuration),
		WholeFiles: r.text(e, "records") == "files",
		RecordSize: optional(r, e, "records", 0, parseRecordSize),
	}
	if s.Rate > 0 && s.Dataset.WholeFiles {
		r.fail(e, `a rate counts the bytes of records, and with records="files" those are only paths: give a deadline`)
	}
	if s.Rate > 0 && s.Dataset.Deadline > 0 {
		r.fail(e, "a rate and a deadline both set the dataset's pace: keep one")
	}
}

// parseRecordSize returns zero for lines and for files.
func parseRecordSize(text string) (int, error) {
	if text == "lines" || text == "files" {
		return 0, nil
	}
	if n, err := parseSize(text); err == nil && n <= gates.MaxRecord {
		return int(n), nil
	}
	return 0, fmt.Errorf(`%q is not "lines", "files" or the size of a record, from 1 to 64MiB`, text)
}

func (r *attributeReader) stage(e *element, s *Stage, location string, builtins []string) {
	s.Builtin = r.text(e, "builtin")
	s.Node = r.text(e, "node")
	s.Timeout = optional(r, e, "timeout", 0, parseDuration)
	s.Copies = optional(r, e, "copies", 1, countUpTo(MaxCopies))
	programs := e.all("program", "filter", "python")
	switch {
	case len(programs) == 1 && s.Builtin == "":
		s.Program = r.program(programs[0], location)
	case len(programs) > 0 || s.Builtin == "":
		r.fail(e, `stage %s needs exactly one of builtin="…", <program>, <python> and <filter>`, s.Name)
	case !slices.Contains(builtins, s.Builtin):
		r.fail(e, "unknown stage %q; the built-in ones are %s", s.Builtin, list(builtins))
	}
	for _, in := range e.all("input") {
		s.Inputs = append(s.Inputs, Input{
			Line:   in.line,
			From:   r.required(in, "from"),
			Output: r.text(in, "output"),
			Link:   optional(r, in, "link", 0, parseRate),
		})
	}
	if r.text(e, "rate") == "live" {
		s.Rate = math.Inf(1)
	} else {
		s.Rate = optional(r, e, "rate", 0, parseRate)
	}
	if s.Rate > 0 && len(s.Inputs) > 0 {
		r.fail(e, "only a source has a rate; to limit what stage %s receives, give its <input> a link", s.Name)
	}
	taken := map[string]bool{}
	s.Settings = map[string]string{}
	for _, set := range e.all("set") {
		name := r.name(set, taken)
		if value := r.expand(set, set.attributes["value"]); value != "" {
			s.Settings[name] = value
		}
	}
	for _, p := range e.all("parameter") {
		if s.Program != nil && s.Program.Filter {
			r.fail(p, "a <filter> cannot be told a parameter: make it a <program>")
		}
		s.Parameters = append(s.Parameters, r.parameter(p, r.name(p, taken)))
	}
}

func (r *attributeReader) parameter(e *element, name string) Parameter {
	r.required(e, "min")
	r.required(e, "max")
	p := Parameter{
		Name: name, Min: optional(r, e, "min", 0, parseNumber), Max: optional(r, e, "max", 0, parseNumber),
		Faster:     r.choice(e, "higher", "slower", "faster") == "faster",
		Downstream: r.choice(e, "relieves", "all", "downstream") == "downstream",
	}
	if p.Min >= p.Max {
		r.fail(e, "parameter %s has an empty range: min (%v) must be less than max (%v)", name, p.Min, p.Max)
	}
	inRange := func(text string) (float64, error) {
		n, err := parseNumber(text)
		if err == nil && (n < p.Min || n > p.Max) {
			err = fmt.Errorf("%s is outside the range of parameter %s, %v to %v", text, name, p.Min, p.Max)
		}
		return n, err
	}
	p.Initial = optional(r, e, "initial", p.Best(), inRange)
	if value := r.text(e, "value"); value != "" && value != "adaptive" {
		p.Initial = optional(r, e, "value", 0, inRange)
		p.Pinned = true
	}
	return p
}
