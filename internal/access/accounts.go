package access

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/typo"
	"github.com/sluice/sluice/model"
)

var accountPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// CheckAccountName refuses a name that could not be a folder's.
func CheckAccountName(name string) error {
	if !accountPattern.MatchString(name) {
		return model.Invalidf(
			"%q is not an account's name: use up to 64 letters, digits and _ . @ -, starting with a letter or digit", name)
	}
	return nil
}

var (
	nameSeparators = regexp.MustCompile(`[_.@-]`)
	// Only a word of five letters or more can be told from a typo. Short or numbered
	// ones, as in "ann" and "anna" or "lab-a" and "lab-b", are often meant to be alike.
	longWord = regexp.MustCompile(`^[a-z]{5,}$`)
)

// MistypedAccount returns the known account that a new name was probably meant to be, if there is one.
func MistypedAccount(name string, known []string) (meant string, isTypo bool) {
	if slices.Contains(known, name) {
		return "", false
	}
	words := func(account string) []string { return nameSeparators.Split(strings.ToLower(account), -1) }
	alike := func(typed, word string) bool {
		isNumbered := strings.ContainsAny(typed, "0123456789")
		return typed == word || longWord.MatchString(word) && !isNumbered && typo.OneApart(typed, word)
	}
	for _, account := range known {
		if slices.EqualFunc(words(name), words(account), alike) {
			return account, true
		}
	}
	return "", false
}
