package remote

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/model"
)

// A Director is a Conn whose server holds no files, and names the servers that do.
type Director interface {
	// Mirrors returns the URLs at which a file can be read, best first.
	Mirrors(ctx context.Context, u *url.URL) ([]model.URL, error)
}

// HasDirector says whether the Conns of a scheme are Directors.
func HasDirector(scheme string) bool { return scheme == "pelican" }
