package confine

import (
	"fmt"
	"regexp"
	"strings"
)

// A Wrapper is the start of a command line that confines whatever follows it, or runs that as another user.
//
// An entry is one word, in which {account} and {workdir} are replaced. An entry with {read} or
// {write} is instead split at its spaces, and repeated for each path that the task may read or write.
type Wrapper []string

// WrapperValues fill in the placeholders of a Wrapper.
type WrapperValues struct {
	Account, WorkDir string
	Read, Write      []string
}

var wrapperPlaceholder = regexp.MustCompile(`\{(\w+)\}`)

// Check refuses a wrapper with a placeholder that would not be replaced.
func (w Wrapper) Check() error {
	for _, entry := range w {
		if strings.Contains(entry, "{read}") && strings.Contains(entry, "{write}") {
			return fmt.Errorf("%q has both {read} and {write}: give each an entry of its own", entry)
		}
		for _, match := range wrapperPlaceholder.FindAllStringSubmatch(entry, -1) {
			switch match[1] {
			case "account", "workdir", "read", "write":
			default:
				return fmt.Errorf("%s is not a placeholder of a wrapper: use {account}, {workdir}, {read} or {write}", match[0])
			}
		}
	}
	return nil
}

// Expand returns the words of the wrapper. Values only ever become parts of words, whatever they hold.
func (w Wrapper) Expand(v WrapperValues) (words []string) {
	add := func(templates []string, path string) {
		values := strings.NewReplacer("{account}", v.Account, "{workdir}", v.WorkDir, "{read}", path, "{write}", path)
		for _, template := range templates {
			words = append(words, values.Replace(template))
		}
	}
	for _, entry := range w {
		var paths []string
		switch {
		case strings.Contains(entry, "{read}"):
			paths = v.Read
		case strings.Contains(entry, "{write}"):
			paths = v.Write
		default:
			add([]string{entry}, "")
		}
		for _, path := range paths {
			add(strings.Fields(entry), path)
		}
	}
	return words
}
