package lists

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/braces"
)

var (
	// curlGlob matches a part of a URL that curl expands by itself: {a,b}, [001-100], [0-100:10] or [a-z].
	// Braces with no comma are left alone, since they are more likely a placeholder of xargs or parallel.
	curlGlob = regexp.MustCompile(`\{[^{}]*,[^{}]*\}|\[(?:\d+-\d+|[a-zA-Z]-[a-zA-Z])(?::\d+)?\]`)
	// globReference matches #1, #2 and so on, which stand in an output's name for what each glob is at the time.
	globReference = regexp.MustCompile(`#\d+`)
	// asBraceRange rewrites one of curl's ranges as the shell would write it.
	asBraceRange = strings.NewReplacer("[", "{", "]", "}", "-", "..", ":", "..")
)

// expandCurlGlobs yields each URL that curl would fetch for one argument, with the name that it would save it under.
func expandCurlGlobs(url, name string) iter.Seq2[string, string] {
	// There is a literal, perhaps empty, before each glob and after the last.
	var globs, literals []string
	end := 0
	for _, match := range curlGlob.FindAllStringIndex(url, maxNesting) {
		literals = append(literals, url[end:match[0]])
		globs = append(globs, url[match[0]:match[1]])
		end = match[1]
	}
	literals = append(literals, url[end:])
	return func(yield func(string, string) bool) {
		for values := range combinations(globs) {
			var expanded strings.Builder
			for i, value := range values {
				expanded.WriteString(literals[i])
				expanded.WriteString(value)
			}
			expanded.WriteString(literals[len(values)])
			if !yield(expanded.String(), replaceReferences(name, values)) {
				return
			}
		}
	}
}

// combinations yields every way to take one value from each glob. The last glob changes fastest.
func combinations(globs []string) iter.Seq[[]string] {
	if len(globs) == 0 {
		return slices.Values([][]string{nil})
	}
	return func(yield func([]string) bool) {
		for first := range valuesOf(globs[0]) {
			for rest := range combinations(globs[1:]) {
				if !yield(append([]string{first}, rest...)) {
					return
				}
			}
		}
	}
}

func valuesOf(glob string) iter.Seq[string] {
	if glob[0] == '{' {
		return strings.SplitSeq(strings.Trim(glob, "{}"), ",")
	}
	return braces.Expand(asBraceRange.Replace(glob))
}

func replaceReferences(name string, values []string) string {
	return globReference.ReplaceAllStringFunc(name, func(reference string) string {
		n, _ := strconv.Atoi(reference[1:]) // One that is too long to parse refers to nothing.
		if n < 1 || n > len(values) {
			return reference
		}
		return values[n-1]
	})
}
