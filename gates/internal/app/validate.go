package app

import (
	"maps"
	"slices"
	"strings"
)

// maxStreams keeps two wide stages from asking for a million connections.
const maxStreams = 16 * MaxCopies

// validate checks the graph, sorts its stages and fills in what the description left open.
func (a *App) validate() error {
	byName := map[string]*Stage{}
	inputs := 0
	for i, s := range a.Stages {
		byName[s.Name] = s
		inputs += len(s.Inputs)
		// The size is checked first, because sorting takes quadratic time.
		if err := a.checkSize(s, i+1, inputs); err != nil {
			return err
		}
	}
	if err := a.sort(byName); err != nil {
		return err
	}
	a.placeNearSources(byName)
	if a.Algorithm == "" {
		a.Algorithm = ByModel
		// A filter never says when it has finished a batch, so its speed cannot be measured.
		if slices.ContainsFunc(a.Stages, func(s *Stage) bool { return s.isFilter() && len(s.Inputs) > 0 }) {
			a.Algorithm = ByQueues
		}
	}
	return a.checkCopies(byName)
}

func (s *Stage) isFilter() bool { return s.Program != nil && s.Program.Filter }

// sort puts each stage after its inputs, or finds the cycle that prevents it.
func (a *App) sort(byName map[string]*Stage) error {
	var sorted []*Stage
	placed := map[*Stage]bool{}
	var visit func(s *Stage, readers []string) error
	visit = func(s *Stage, readers []string) error {
		if placed[s] {
			return nil
		}
		readers = append(readers, s.Name)
		for i, in := range s.Inputs {
			from := byName[in.From]
			if from == nil {
				return a.Errorf(in.Line, "unknown stage %q; there are %s", in.From, list(slices.Sorted(maps.Keys(byName))))
			}
			if start := slices.Index(readers, in.From); start >= 0 {
				return a.Errorf(in.Line, "this input makes a cycle (%s reads %s): remove one of its inputs",
					strings.Join(readers[start:], " reads "), in.From)
			}
			isSame := func(other Input) bool { return other.From == in.From && other.Output == in.Output }
			if slices.ContainsFunc(s.Inputs[:i], isSame) {
				return a.Errorf(in.Line, "stage %s reads %s twice: remove one <input>", s.Name, in.From)
			}
			if in.Output != "" && (from.Dataset != nil || from.isFilter()) {
				return a.Errorf(in.Line, "%s has only its main output: remove output=%q", in.From, in.Output)
			}
			if s.isFilter() && from.Dataset != nil && from.Dataset.WholeFiles {
				return a.Errorf(in.Line, `a <filter> cannot read records="files", because nothing says when it has `+
					"finished with a file: use a <program> or <python>, or run the command as a job of its own")
			}
			if err := visit(from, readers); err != nil {
				return err
			}
		}
		placed[s] = true
		sorted = append(sorted, s)
		return nil
	}
	for _, s := range a.Stages {
		if err := visit(s, nil); err != nil {
			return err
		}
	}
	a.Stages = sorted
	return nil
}

// placeNearSources keeps raw data off the network. Files are read where their
// first stage runs, and a first stage with no node of its own joins its source.
func (a *App) placeNearSources(byName map[string]*Stage) {
	dataset := a.Dataset()
	for _, s := range a.Stages {
		for _, in := range s.Inputs {
			from := byName[in.From]
			if from == dataset {
				from.Copies = s.Copies
				from.Node = s.Node
				dataset = nil // Only its first reader counts.
			}
			if s.Node == "" && len(s.Inputs) == 1 && len(from.Inputs) == 0 && from.Copies == s.Copies {
				s.Node = from.Node
			}
		}
	}
}

func (a *App) checkCopies(byName map[string]*Stage) error {
	copies, streams := 0, 0
	// A dataset takes its reader's node, so going backward reports a mistake at the reader's line.
	for _, s := range slices.Backward(a.Stages) {
		node, declared := a.Nodes[s.Node]
		if !declared && s.Node != "" && s.Node != Launcher {
			return a.Errorf(s.Line, "unknown node %q: declare it with <node name=%[1]q/>", s.Node)
		}
		if n := len(node.Hosts); n > 1 && n < s.Copies {
			return a.Errorf(s.Line, "stage %s has %d copies and node %s has %d hosts: list one for each",
				s.Name, s.Copies, s.Node, n)
		}
		copies += s.Copies
		for _, in := range s.Inputs {
			if from := byName[in.From]; from.Copies != s.Copies {
				streams += from.Copies * s.Copies
			} else {
				streams += s.Copies
			}
		}
		if err := a.checkSize(s, copies, streams); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) checkSize(last *Stage, copies, streams int) error {
	if copies > MaxCopies || streams > maxStreams {
		return a.Errorf(last.Line, "an application has at most %d copies of stages and %d connections: use fewer copies",
			MaxCopies, maxStreams)
	}
	return nil
}
