package catalog

import (
	"testing"

	"github.com/sluice/sluice/model"
)

func TestOtherToolsSpellingsOfURLsAreUnderstood(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]model.URL{
		"osdf:///ospool/a b?directread": "pelican://osg-htc.org/ospool/a%20b?directread",
		"OSDF://ospool/*.h5":            "pelican://osg-htc.org/ospool/*.h5",
		"stash:///ospool/":              "pelican://osg-htc.org/ospool/",
		"s3://tenant:bucket/a:b":        "s3://tenant~bucket/a:b",
		"s3://key:secret@bucket/a":      "s3://key:secret@bucket/a",
		"s3://localhost:9000/a":         "s3://localhost:9000/a",
	} {
		got, err := Locate(typed, "")
		again, _ := Locate(string(got), "")
		if got != want || again != want || err != nil {
			t.Errorf("%s gives %s and then %s, %v; want %s", typed, string(got), string(again), err, string(want))
		}
	}
}
