package main

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestTheArchivesPage(t *testing.T) {
	t.Parallel()
	follow := func(t *testing.T, u *user, e example) *process {
		web := testbed.Nginx(t)
		web.Write(t, "images.zip", testbed.Pack(t, "images.zip",
			testbed.Member{Name: "train/cat.jpg", Content: []byte("cat\n")},
			testbed.Member{Name: "train/dog.jpg", Content: []byte("dog\n")},
			testbed.Member{Name: "README", Content: []byte("no image\n")}))
		u.program("classify", `cat "$1"`)
		return u.follow(e.at(web.URL)).wait(0).says("2 done")
	}
	testExamples(t, "docs/archives.md", exampleTests{
		"Archives": func(t *testing.T, u *user, examples []example) {
			follow(t, u, examples[0])
			u.holds("labels/images.zip/train/cat.jpg.txt", []byte("cat\n"))
		},
		"Naming members in a list": func(t *testing.T, u *user, examples []example) {
			if said := follow(t, u, examples[0]).stdout.String(); !strings.Contains(said, "dog\n") {
				t.Errorf("it printed %q", said)
			}
		},
	})
}
