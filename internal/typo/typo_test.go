package typo

import "testing"

func TestOneApart(t *testing.T) {
	for word, want := range map[string]bool{
		"path": true, "pth": true, "paths": true, "bath": true, "ptah": true,
		"pa": false, "htap": false, "bats": false, "": false,
	} {
		if OneApart(word, "path") != want || OneApart("path", word) != want {
			t.Errorf("OneApart(%q, path) is not %t both ways", word, want)
		}
	}
}
