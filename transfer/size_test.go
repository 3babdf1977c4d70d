package transfer_test

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

func TestAListedSizeGivesWayOnlyToANewListing(t *testing.T) {
	const listedSize, files, unlistable = 50_000, 10, -1
	for name, c := range map[string]struct {
		sent, listedNow int
		versioned       bool
		declared        bool
		want            bool
	}{
		"an error message":                       {sent: 26, listedNow: listedSize},
		"a long error page with a version":       {sent: 90_000, listedNow: listedSize, versioned: true},
		"an error message for a changed file":    {sent: 26, listedNow: 60_000},
		"an error message for the listing too":   {sent: 26, listedNow: unlistable},
		"a file that has shrunk":                 {sent: 26, listedNow: 26, want: true},
		"a file that has grown":                  {sent: 900_000, listedNow: 900_000, want: true},
		"a file that is growing":                 {sent: 60_000, listedNow: 70_000, want: true},
		"a changed file that is in no listing":   {sent: 26, listedNow: unlistable, versioned: true, want: true},
		"a changed file whose size is in a list": {sent: 26, listedNow: 26, versioned: true, declared: true},
	} {
		for _, statesSize := range []bool{true, false} {
			testbed.Bubble(t, func(t *testing.T) {
				host := &server{content: noise(c.sent, 1)}
				host.alter = func(_ remote.Request, b *remote.Body) {
					if !c.versioned {
						b.Version = ""
					}
					if !statesSize {
						b.Size = model.UnknownSize
					}
				}
				host.serve = func(_ context.Context, r remote.Request) error {
					if r.URL.Path == "/" && c.listedNow == unlistable {
						return remote.Errorf(remote.Unusable, "no index page")
					}
					return nil
				}
				wanted := filesOn(files, listedSize, "http://a")
				for i, file := range wanted {
					wanted[i].Listed, wanted[i].Declared = !c.declared, c.declared
					host.listed = append(host.listed, remote.Entry{Name: file.Path, Size: model.Bytes(c.listedNow)})
				}
				errs := newSite(t, network{"a": host}, transfer.Config{}).getAll(wanted, host.content)
				if c.want && len(errs) > 0 || !c.want && len(errs) < files {
					t.Errorf("%s (size stated: %v): %d of %d files failed: %v", name, statesSize, len(errs), files, errs)
				}
				// A listing that agrees with what was sent serves every file, however their answers are spread in time.
				if listings := host.counts().listings; c.sent == c.listedNow && listings > files/2 {
					t.Errorf("%s: the directory was listed %d times", name, listings)
				}
			})
		}
	}
}
