package catalog

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

// Outputs are named after inputs, so files whose URLs end alike would overwrite
// one another's. This file finds such files' own names, and makes those distinct.

// A naming says where a file's path came from.
type naming int

const (
	// namedPlainly is for a path that a list gives, or that is all there is to a URL.
	namedPlainly naming = iota
	// namedByPath is for a URL that ends in a file's name, but whose query may select a part of it.
	namedByPath
	// namedInURL is for a name that was found in the query, or before a last element such as "content".
	namedInURL
	// unnamed is for a URL such as "get?id=1". Only its server can say what the file is called.
	unnamed
)

var scriptExtensions = strings.Fields(".action .ashx .asmx .asp .aspx .cfm .cgi .do .fcgi .jsp .php .pl .py .wsgi")

func isScriptName(name string) bool {
	return slices.Contains(scriptExtensions, strings.ToLower(path.Ext(name)))
}

func isFileName(name string) bool { return lists.HasExtension(name) && !isScriptName(name) }

// isAction says whether the last element of a URL's path is what to do with a file, and not its name.
func isAction(name string) bool {
	return name == "content" || name == "download" || name == "@@download" || name == "$value"
}

// namingOf judges a URL. For one that is namedInURL, it also returns the path that it found.
func namingOf(u model.URL, forms urlForms) (naming, string) {
	at := split(u)
	dir, name := path.Split(at.path)
	switch {
	case !at.takesQuery() || queryOf(forms.unsigned) == "" && !isAction(name):
		return namedPlainly, ""
	case isFileName(name):
		return namedByPath, ""
	}
	if found := nameInQuery(queryOf(forms.lasting)); found != "" {
		return namedInURL, safePath(found)
	}
	switch {
	case isAction(name) && isFileName(path.Base(dir)):
		return namedInURL, safePath(unescape(dir))
	case isAction(name) || queryOf(forms.lasting) != "":
		return unnamed, ""
	}
	return namedByPath, ""
}

// nameInQuery returns the first value that is a file's name or path, preferring that of a parameter named like one.
func nameInQuery(query string) string {
	best := ""
	for _, p := range parseQuery(strings.TrimPrefix(query, "?")) {
		value, err := url.QueryUnescape(p.value)
		if err != nil {
			continue
		}
		if lists.IsURL(value) {
			value = unescape(split(model.URL(value)).path)
		}
		// A name is shown, so it is taken from no secret but "key", which is also what stores call a name.
		isSecret := p.name != "key" && model.Redact("?"+p.written) != "?"+p.written
		if !isFileName(value) || isSecret || strings.Contains(path.Base(value), "@") {
			continue
		}
		if strings.Contains(p.name, "file") || strings.Contains(p.name, "name") || selectorName.MatchString(p.name) {
			return value
		}
		if best == "" {
			best = value
		}
	}
	return best
}

// nameAfterURL gives a better path to a file whose only name is its URL, if the URL holds one.
func (f *listedFile) nameAfterURL() {
	var found string
	f.naming, found = namingOf(f.URLs[0], f.forms)
	if found != "" {
		f.Path = found
	}
}

// nameAfterServer gives an unnamed file the name under which its server says to save it, if it says.
func (f *listedFile) nameAfterServer(filename string) {
	if f.naming == unnamed && filename != "" {
		f.Path = safePath(path.Join(path.Dir(f.Path), filename))
	}
}

// nameOwners says which file of a dataset has each name, among those that are not named plainly.
// Its keys are hashes, as there may be millions.
type nameOwners map[uint64]model.FileID

// sharedName is the owner of a name that an earlier format gave to several files. None of them keeps it.
const sharedName model.FileID = -1

var nameSeed = maphash.MakeSeed()

// pathKey is equal for two files that their paths would not tell apart.
func pathKey(n naming, u model.URL, filePath string) uint64 {
	if n == namedByPath {
		// Files in different folders of a server may have one name, as any files may.
		filePath = string(split(u.WithoutPassword()).parent().url()) + path.Base(filePath)
	}
	return maphash.String(nameSeed, filePath)
}

// baseKey is for unnamed files, which must differ in their last element too:
// their user cannot see from the list that they are all called the same.
func baseKey(filePath string) uint64 { return maphash.String(nameSeed, "/"+path.Base(filePath)) }

// loadNames makes sure that l.names has every stored file. The caller holds l.writing.
func (l *listing) loadNames(ctx context.Context) error {
	if l.names != nil {
		return nil
	}
	names := nameOwners{}
	err := l.store.EachPath(ctx, l.snapshot().Dataset, func(id model.FileID, u model.URL, filePath string) {
		n, _ := namingOf(u, formsOf(u))
		if n == namedPlainly {
			return
		}
		key := pathKey(n, u, filePath)
		if _, taken := names[key]; taken {
			id = sharedName
		}
		names[key] = id
		if n == unnamed {
			names[baseKey(filePath)] = id
		}
	})
	if err == nil {
		l.names = names
	}
	return err
}

// makeDistinct settles the path of a file that has its ID and its identity. A file keeps the
// path that it was stored with, if there is one, so that its outputs stay where they are.
func (o nameOwners) makeDistinct(f *listedFile, storedPath string) {
	if storedPath != "" && o[pathKey(f.naming, f.URLs[0], storedPath)] == f.ID {
		f.Path = storedPath
		return
	}
	isTaken := func(key uint64) bool { return o[key] != 0 && o[key] != f.ID }
	if isTaken(pathKey(f.naming, f.URLs[0], f.Path)) || f.naming == unnamed && isTaken(baseKey(f.Path)) {
		f.Path = withSuffix(f.Path, fmt.Sprintf("-%x", f.Identity[len(f.Identity)-6:]))
	}
	o[pathKey(f.naming, f.URLs[0], f.Path)] = f.ID
	if f.naming == unnamed {
		o[baseKey(f.Path)] = f.ID
	}
}

// withSuffix puts a suffix before all of a name's extensions, so that it is still there once they are removed.
func withSuffix(filePath, suffix string) string {
	dir, name := path.Split(filePath)
	end := len(name)
	if dot := strings.IndexByte(name[1:], '.'); dot >= 0 {
		end = dot + 1
	}
	return dir + name[:end] + suffix + name[end:]
}
