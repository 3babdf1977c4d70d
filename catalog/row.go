package catalog

import (
	"fmt"
	"iter"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A row is one thing that a source or a list gives. It is usually a single file.
// A sidecar follows the file that it belongs to, and a directory's files are together.
type row struct {
	files []listedFile
	// savedRow is filled in but for what follows from files.
	savedRow
	// list names the list that the row is from, if it is from one.
	list string
	// header has the names of that list's columns.
	header []string
	// ordered says that the files must stay in their order.
	ordered bool
	// inListedDir says that every file beside the row's own is listed too, so a sidecar need not be asked for.
	inListedDir bool
}

// A listedFile is a file as one source or list gives it. Until it is recorded, its Identity is its firstIdentity.
type listedFile struct {
	store.FileRecord
	forms urlForms
	// naming says where its Path came from.
	naming naming
	// urlPath is the Path that it would have if no better name had been looked for.
	urlPath string
	// nameRecalled says that an unnamed file has the Path that an earlier pass gave it.
	nameRecalled bool
	// mayBeDir is set for what a list names, unless the list shows that it is a file.
	mayBeDir bool
	// held is set for a member that a pass over its tar keeps until it is ordered.
	held *transfer.HeldMember
}

func newListedFile(path string, size model.Bytes, urls ...model.URL) listedFile {
	f := listedFile{forms: formsOf(urls[0]), urlPath: path}
	f.File = model.File{URLs: urls, Path: path, Size: size}
	f.Identity = firstIdentity(urls[0])
	return f
}

// describedFile is a file that its server has described.
func describedFile(at address, path string, e remote.Entry) listedFile {
	f := newListedFile(path, e.Size, at.url())
	f.Listed = e.Size >= 0
	f.Modified = e.ModTime
	f.Tag = e.Tag
	return f
}

func filesOf(rows []row) iter.Seq[*listedFile] {
	return func(yield func(*listedFile) bool) {
		for i := range rows {
			for j := range rows[i].files {
				if !yield(&rows[i].files[j]) {
					return
				}
			}
		}
	}
}

// withProblem returns r as a row that cannot run. It keeps its files, for a list of failures to name.
func (r row) withProblem(format string, args ...any) row {
	r.Problem = atLine(r.list, r.Line, fmt.Sprintf(format, args...))
	return r
}

// rejected is withProblem for a row whose files must not be recorded.
func (r row) rejected(format string, args ...any) row {
	empty := row{savedRow: savedRow{Source: r.Source, Line: r.Line}, list: r.list, header: r.header}
	return empty.withProblem(format, args...)
}

func atLine(list string, line int, problem string) string {
	if line == 0 {
		return problem
	}
	return fmt.Sprintf("%s, line %d: %s", list, line, problem)
}
