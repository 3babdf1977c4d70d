package node

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
)

// These folders of an attempt's scratch join those of package protocol.
const (
	// taskScratch is what the task knows as {scratch}.
	taskScratch = "scratch"
	// inputFolder has a link to the input of a task that has only one.
	inputFolder = "input"
)

// entryOverhead is about what an entry adds to a tar archive.
const entryOverhead = 1024

// A parcel is what one attempt leaves for the site. All of it lies in the attempt's scratch
// or beside its inputs, so it counts against the node's budget.
type parcel struct {
	runner *runner
	// root is the attempt's scratch.
	root string
	// inputs are the paths that the task was given, and trees the folders that hold them.
	inputs         map[string]bool
	trees          []string
	stdout, stderr *printed

	items []protocol.Item
	// leavings are the items that lie beside the inputs.
	leavings []protocol.Item
}

// prepare returns the attempt with all that it writes redirected into the parcel.
func (p *parcel) prepare(a executor.Attempt) (_ executor.Attempt, err error) {
	r := p.runner
	if p.root, err = a.Scratch(); err != nil {
		return a, err
	}
	a.Scratch = func() (string, error) {
		dir := filepath.Join(p.root, taskScratch)
		return dir, os.MkdirAll(dir, 0o777)
	}
	if a.Inputs, err = p.isolateInputs(a); err != nil || r.ownsOutputs {
		return a, err
	}
	a.PlaceOutput = func(path string) string {
		return filepath.Join(p.root, protocol.OutputsFolder, outputs.Resolve(path, r.setup.Job.WorkDir))
	}
	if r.setup.PassesOutput {
		p.stdout = &printed{name: protocol.PrintedOut, dir: p.root}
		p.stderr = &printed{name: protocol.PrintedErr, dir: p.root}
		a.Stdout = p.stdout.write
		a.Stderr = p.stderr.write
	}
	if r.isolated {
		a.WorkDir = filepath.Join(p.root, protocol.WorkFolder)
		err = linkCode(r.code, a.WorkDir)
	}
	return a, err
}

// isolateInputs gives the task its inputs in folders that no other task uses, so that what appears there is its own.
func (p *parcel) isolateInputs(a executor.Attempt) ([]string, error) {
	inputs := a.Inputs
	if files := a.Task.Files; !model.NeedFolder(files) {
		link := filepath.Join(p.root, inputFolder, files[0].Path)
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return nil, err
		}
		if err := os.Link(inputs[0], link); err != nil {
			if err := os.Symlink(inputs[0], link); err != nil {
				return nil, err
			}
		}
		inputs = []string{link}
	}
	p.inputs = make(map[string]bool, len(inputs))
	for i, input := range inputs {
		p.inputs[input] = true
		if tree := strings.TrimSuffix(input, "/"+a.Task.Files[i].Path); !slices.Contains(p.trees, tree) {
			p.trees = append(p.trees, tree)
		}
	}
	return inputs, nil
}

// linkCode makes a working directory that has the job's code in it.
func linkCode(code []protocol.Item, dir string) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	for _, item := range code {
		link := filepath.Join(dir, item.Name)
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return err
		}
		if err := os.Symlink(item.Path, link); err != nil {
			return err
		}
	}
	return nil
}

// gather finds what is to be sent, and returns about how large its archive will be.
func (p *parcel) gather(succeeded bool) (size int64, err error) {
	r := p.runner
	add := func(name, dir string, skip func(string) bool) {
		if err == nil {
			p.items, err = protocol.Gather(p.items, name, dir, skip)
		}
	}
	for _, tree := range p.trees {
		add(protocol.KeptFolder, tree, func(path string) bool { return p.inputs[path] })
	}
	// A task may remove its input, and the folder that leaves empty is no output.
	p.items = slices.DeleteFunc(p.items, func(item protocol.Item) bool { return item.Info.IsDir() })
	p.leavings = slices.Clone(p.items)
	if p.root == "" {
		return 0, err
	}
	if !r.ownsOutputs && len(r.setup.Job.OutputTemplates()) > 0 {
		add(protocol.OutputsFolder, filepath.Join(p.root, protocol.OutputsFolder), nil)
	}
	if r.isolated {
		add(protocol.WorkFolder, filepath.Join(p.root, protocol.WorkFolder), p.isCode)
	}
	if r.setup.Job.UploadTo != "" && !r.fetchesItself() && succeeded {
		add(protocol.UploadFolder, filepath.Join(p.root, taskScratch, command.UploadFolder), nil)
	}
	for _, item := range p.items {
		size += entryOverhead + item.Info.Size()
	}
	for _, stream := range p.streams() {
		size += entryOverhead + stream.size
	}
	return size, err
}

// isCode is true of the links that linkCode has made, and of the caches that Python makes beside them.
func (p *parcel) isCode(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && strings.HasPrefix(target, filepath.Join(p.runner.folder.path, codeFolder)+"/") ||
		filepath.Base(path) == "__pycache__"
}

// streams returns those to which something has been printed.
func (p *parcel) streams() []*printed {
	return slices.DeleteFunc([]*printed{p.stdout, p.stderr}, func(s *printed) bool { return s == nil || s.size == 0 })
}

func (p *parcel) write(to io.Writer) error {
	archive := tar.NewWriter(to)
	for _, item := range p.items {
		if err := item.Write(archive); err != nil {
			return err
		}
	}
	for _, stream := range p.streams() {
		if err := archive.WriteHeader(&tar.Header{Name: stream.name, Size: stream.size, Typeflag: tar.TypeReg}); err != nil {
			return err
		}
		if _, err := io.Copy(archive, stream.content()); err != nil {
			return err
		}
	}
	return archive.Flush()
}

func (p *parcel) bytes() ([]byte, error) {
	var archive bytes.Buffer
	err := p.write(&archive)
	return archive.Bytes(), err
}

// writeAfter writes a result, and then the archive with nothing between them.
func (p *parcel) writeAfter(to io.Writer, result protocol.Result) error {
	text, err := json.Marshal(result.Fit())
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(to, 256<<10)
	_, _ = buffered.Write(text) // Flush reports any failure.
	return errors.Join(p.write(buffered), buffered.Flush())
}

// discardLeavings keeps the engine from moving them to a kept folder of the node's own, outside its budget.
func (p *parcel) discardLeavings() {
	for _, item := range p.leavings {
		_ = os.Remove(item.Path) // The node's folder goes in the end.
	}
}

func (p *parcel) close() {
	for _, stream := range []*printed{p.stdout, p.stderr} {
		if stream != nil && stream.file != nil {
			_ = stream.file.Close()
		}
	}
}

// printed is one stream of a task's output. It moves from memory to a file once it is large.
type printed struct {
	name, dir string

	mu   sync.Mutex
	text []byte
	file *os.File
	size int64
}

// write is an executor.LineWriter.
func (s *printed) write(_ context.Context, lines []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += int64(len(lines))
	s.text = append(s.text, lines...)
	if s.size <= protocol.MaxInline {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.Create(filepath.Join(s.dir, s.name)); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.text)
	s.text = s.text[:0]
	return err
}

func (s *printed) content() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.text)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}
