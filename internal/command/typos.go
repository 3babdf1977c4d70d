package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/typo"
	"github.com/sluice/sluice/model"
)

var (
	// awkStatements are the single words that are common between awk's braces.
	awkStatements = []string{"print", "next", "nextfile", "exit", "getline", "break", "continue"}
	// keyThatDefines has the key that a job must set before it can use a placeholder.
	keyThatDefines = map[string]string{"out": "upload_to", "output": "output"}
	commonTypos    = strings.NewReplacer(" ", "", `\`, "/", "./", "/.")
)

// explainTypo refuses braces that were probably meant as a placeholder, and returns nil for all others.
func (s *scanner) explainTypo(inner string) error {
	name := strings.TrimRight(inner, "/.")
	suggestion, found := s.suggest(inner)
	var advice string
	switch {
	case found:
		advice = fmt.Sprintf("did you mean {%s}?", suggestion)
	case s.knowsColumns && keyThatDefines[name] != "":
		advice = fmt.Sprintf("it needs `%s`.", keyThatDefines[name])
	case len(s.columns) > 0 && namePattern.MatchString(name) && !slices.Contains(awkStatements, name):
		advice = fmt.Sprintf("the list's columns are %q.", s.columns)
	default:
		return nil
	}
	return model.Invalidf("{%s} is not a placeholder: %s To pass those braces on, write {{%[1]s}}", inner, advice)
}

// suggest returns the placeholder that inner is a misspelling of, if there is one.
func (s *scanner) suggest(inner string) (suggestion string, found bool) {
	corrected := commonTypos.Replace(inner)
	name := strings.TrimRight(corrected, "/.")
	modifier := corrected[len(name):]
	if name == "0" {
		return "1" + modifier, true
	}
	// Until the columns are known, any name may be one of them.
	mayBeColumn := !s.knowsColumns && namePattern.MatchString(name)
	if _, known := s.lookUp(corrected); known && !mayBeColumn {
		return corrected, true
	}
	if !s.knowsColumns || !namePattern.MatchString(name) {
		return "", false
	}
	for _, known := range slices.Sorted(maps.Keys(s.kinds)) {
		// Almost any short word is one edit from some name of one or two letters.
		if strings.EqualFold(name, known) || len(known) > 2 && typo.OneApart(strings.ToLower(name), strings.ToLower(known)) {
			return known + modifier, true
		}
	}
	return "", false
}
