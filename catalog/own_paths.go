package catalog

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A job may write its outputs inside a local source, where the next listing finds them.
// A path is taken for an output if a task names it, in a declared output or anywhere in
// its command, and nothing is there when the task is planned. No pattern is trusted for
// this, because a file that only looks like an output may be data.
//
// A run also writes files that no task names: its job log, and whatever its own output is
// redirected to. Those exist before the listing does, so they are recognised by their inodes.

// ownPaths finds the paths that a job writes inside its sources.
type ownPaths struct {
	// roots has the local directories that are sources, by dataset and then by source.
	roots     []map[int]localRoot
	templates []pathTemplate
	// jobLog is an absolute path, or empty.
	jobLog string
}

// A localRoot is the directory that a source's paths start from.
type localRoot struct{ written, physical string }

// A pathTemplate is a path that each task names, and that may lead into a source.
type pathTemplate struct {
	*command.Template
	// folder is the part of it that is the same for all tasks.
	folder localRoot
}

// newOwnPaths returns nil if none of the job's sources is a local directory.
func newOwnPaths(job model.JobSpec, datasets []model.Dataset) *ownPaths {
	own := &ownPaths{}
	var physicalRoots []string
	for _, d := range datasets {
		roots := localRoots(d.Sources)
		own.roots = append(own.roots, roots)
		for _, root := range roots {
			physicalRoots = append(physicalRoots, root.physical)
		}
	}
	if physicalRoots == nil {
		return nil
	}
	if job.JobLog != "" {
		own.jobLog = inWorkDir(job.JobLog, job)
	}
	for _, written := range namedPaths(job) {
		fixed, varying, _ := strings.Cut(written, "{")
		folder := inWorkDir(filepath.Dir(fixed+"x"), job)
		physical := PhysicalPath(folder)
		mayDescend := strings.Contains(varying, "path") || strings.Contains(placeholder.ReplaceAllString(written[len(fixed):], ""), "/")
		overlaps := func(root string) bool { return isWithin(physical, root) || mayDescend && isWithin(root, physical) }
		if !slices.ContainsFunc(physicalRoots, overlaps) {
			continue
		}
		// A word that could not be an output, such as one with a staged path in it, is refused here.
		template, err := command.Parse(model.JobSpec{
			Command: []string{"true"}, Stdout: written, WorkDir: job.WorkDir, Parameters: job.Parameters, With: job.With,
		})
		if err == nil {
			own.templates = append(own.templates, pathTemplate{template, localRoot{folder, physical}})
		}
	}
	return own
}

func inWorkDir(name string, job model.JobSpec) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(job.WorkDir, name)
}

func localRoots(sources []string) map[int]localRoot {
	roots := map[int]localRoot{}
	for i, source := range sources {
		u, err := Locate(source, "")
		if err != nil || !split(u).isLocal() {
			continue
		}
		root, _ := splitGlob(split(u))
		dir := filepath.Clean(unescape(root.path))
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			roots[i] = localRoot{dir, PhysicalPath(dir)}
		}
	}
	return roots
}

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	// scriptWord is a part of a script or an argument that could be a path by itself.
	scriptWord = regexp.MustCompile(`[^\s'";|&<>()=]+`)
)

// namedPaths returns the job's declared outputs, and the words of its command that look like paths.
func namedPaths(job model.JobSpec) []string {
	var paths []string
	for _, argument := range append([]string{job.Shell}, job.Command...) {
		for _, word := range append(scriptWord.FindAllString(argument, -1), argument) {
			looksLikePath := strings.ContainsAny(placeholder.ReplaceAllString(word, ""), "./")
			if looksLikePath && word != job.Shell && !strings.Contains(word, "$") && !strings.Contains(word, "://") {
				paths = append(paths, strings.TrimSuffix(word, "/"))
			}
		}
	}
	for _, output := range job.OutputTemplates() {
		paths = append(paths, strings.TrimSuffix(output.Template, "/"))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func isWithin(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// recordOwnPaths saves the paths that some tasks are to create, before any of them can run.
func (p *planner) recordOwnPaths(ctx context.Context, planned []*store.PlannedTask) error {
	if p.ownPaths == nil || p.ownPaths.templates == nil {
		return nil
	}
	tasks, err := p.withFiles(ctx, planned)
	if err != nil {
		return err
	}
	var absent []store.Identity
	for _, template := range p.ownPaths.templates {
		previous := ""
		for _, task := range tasks {
			name, err := template.Output(task)
			if err != nil || name == previous || !isWithin(name, template.folder.written) {
				continue
			}
			previous = name
			if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
				physical := filepath.Join(template.folder.physical, strings.TrimPrefix(name, template.folder.written))
				absent = append(absent, identifyName(physical))
			}
		}
	}
	return p.store.SaveOwnPaths(ctx, p.Job.Name, absent)
}

// recordOwnFiles saves the paths of those files of some rows that the run is itself writing.
// They then stay out of its later starts too, which may write elsewhere.
func (p *planner) recordOwnFiles(ctx context.Context, roots map[int]localRoot, rows []savedRow) error {
	ownFiles := p.statOwnFiles()
	if len(ownFiles) == 0 {
		return nil
	}
	var found []store.Identity
	for _, r := range rows {
		root, isLocal := roots[r.Source]
		if !isLocal {
			continue
		}
		for _, filePath := range r.Paths {
			name := filepath.Join(root.physical, filePath)
			info, _ := os.Stat(name) // Without it, the file is the same as none.
			if slices.ContainsFunc(ownFiles, func(own fs.FileInfo) bool { return os.SameFile(own, info) }) {
				found = append(found, identifyName(name))
			}
		}
	}
	return p.store.SaveOwnPaths(ctx, p.Job.Name, found)
}

// statOwnFiles describes the plain files that the run is writing. It is called anew
// for each page, because the inode of a file that has been deleted may go to data.
func (p *planner) statOwnFiles() []fs.FileInfo {
	var files []fs.FileInfo
	if p.OwnFiles != nil {
		files = p.OwnFiles()
	}
	if info, err := os.Stat(p.ownPaths.jobLog); err == nil {
		files = append(files, info)
	}
	return slices.DeleteFunc(files, func(info fs.FileInfo) bool { return !info.Mode().IsRegular() })
}

// withoutOwnOutputs leaves out of some rows the files that the job has written itself.
func (p *planner) withoutOwnOutputs(ctx context.Context, dataset int, rows []savedRow) ([]savedRow, error) {
	if p.ownPaths == nil {
		return rows, nil
	}
	roots := p.ownPaths.roots[dataset]
	if err := p.recordOwnFiles(ctx, roots, rows); err != nil {
		return nil, err
	}
	asked := map[store.Identity]bool{}
	var ids []store.Identity
	for _, r := range rows {
		for _, filePath := range r.Paths {
			for _, id := range roots[r.Source].identitiesOf(filePath) {
				if !asked[id] {
					asked[id] = true
					ids = append(ids, id)
				}
			}
		}
	}
	own, err := p.store.OwnPaths(ctx, p.Job.Name, ids)
	if err != nil || len(own) == 0 {
		return rows, err
	}
	kept := rows[:0]
	for _, r := range rows {
		whole := r
		r.Inputs, r.Paths = nil, nil
		for i, in := range whole.Inputs {
			isOwn := slices.ContainsFunc(roots[r.Source].identitiesOf(whole.Paths[i]), func(id store.Identity) bool { return own[id] })
			if !isOwn || in.Role.Sidecar {
				r.Inputs = append(r.Inputs, in)
				r.Paths = append(r.Paths, whole.Paths[i])
			}
		}
		if len(whole.Inputs) == 0 || len(r.Inputs) > 0 && !r.Inputs[0].Role.Sidecar {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

// identitiesOf stands for a file below the root and for each folder between them, since an output may be a folder.
// There are none for the zero root.
func (r localRoot) identitiesOf(filePath string) []store.Identity {
	if r.physical == "" {
		return nil
	}
	var ids []store.Identity
	for name := filePath; name != "."; name = path.Dir(name) {
		ids = append(ids, identifyName(filepath.Join(r.physical, name)))
		if r.written != r.physical {
			ids = append(ids, identifyName(filepath.Join(r.written, name)))
		}
	}
	return ids
}
