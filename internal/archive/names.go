package archive

import (
	"fmt"
	"path"
	"strings"
)

// cleanName keeps a member's name inside its archive, as tar does when it drops a leading "/" or "../".
func cleanName(name string) string {
	return strings.ReplaceAll(path.Clean("/" + name)[1:], "\x00", "_")
}

// isData is false for what macOS adds to the archives that it makes, and for an empty name.
func isData(name string) bool {
	base := path.Base(name)
	return name != "" && base != ".DS_Store" && !strings.HasPrefix(base, "._")
}

// uniqueNames counts how often each name has been met in an archive.
type uniqueNames map[string]int

// take returns the name for a member. The second "a.txt" becomes "a~2.txt", so that both are processed.
func (u uniqueNames) take(name string) string {
	u[name]++
	if u[name] == 1 {
		return name
	}
	extension := path.Ext(name)
	return u.take(fmt.Sprintf("%s~%d%s", strings.TrimSuffix(name, extension), u[name], extension))
}

// setName gives an entry its name, and its member the depth of that.
func (e *Entry) setName(name string) {
	e.Name = name
	e.Member.Depth = strings.Count(name, "/") + 1
}
