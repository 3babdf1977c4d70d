package sluice_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func TestList(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	for _, name := range []string{"d/a b.fits", "d/log.txt", "d/sub/c.fits"} {
		server.Write(t, name, []byte("abc"))
	}
	list := func(source string, recursive bool) (string, error) {
		var lines []string
		err := sluice.List(t.Context(), sluice.Options{}, server.URL+source, recursive, func(e sluice.Entry) error {
			lines = append(lines, fmt.Sprint(e.Path, " at ", strings.TrimPrefix(string(e.URL), server.URL), " ", int64(e.Size)))
			return nil
		})
		slices.Sort(lines)
		return strings.Join(lines, "; "), err
	}
	for _, tc := range []struct {
		source    string
		recursive bool
		want      string
	}{
		{"d", false, "a b.fits at d/a%20b.fits 3; log.txt at d/log.txt 3; sub at d/sub -1"},
		{"d/", true, "a b.fits at d/a%20b.fits 3; log.txt at d/log.txt 3; sub/c.fits at d/sub/c.fits 3"},
		{"d/**/c*", false, "sub/c.fits at d/sub/c.fits 3"},
		{"d/log.txt", false, "log.txt at d/log.txt 3"},
	} {
		if got, err := list(tc.source, tc.recursive); got != tc.want || err != nil {
			t.Errorf("%s lists %q, %v", tc.source, got, err)
		}
	}
	if _, err := list("missing/", false); !remote.Is(err, remote.Missing) {
		t.Errorf("a missing directory gives %v", err)
	}
}
