// Package protocols chooses a protocol by a URL's scheme.
package protocols

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/transfer/internal/ftp"
	"github.com/sluice/sluice/transfer/internal/http"
	"github.com/sluice/sluice/transfer/internal/local"
	"github.com/sluice/sluice/transfer/internal/s3"
	"github.com/sluice/sluice/transfer/internal/sftp"
	"github.com/sluice/sluice/transfer/internal/xrootd"
	"github.com/sluice/sluice/transfer/remote"
)

var schemes = map[string]func(*remote.Access) remote.Dialer{
	"file":    local.New,
	"ftp":     ftp.New,
	"ftpes":   ftp.New,
	"ftps":    ftp.New,
	"gsiftp":  ftp.New,
	"http":    http.New,
	"https":   http.New,
	"dav":     http.New,
	"pelican": http.NewPelican,
	"root":    xrootd.New,
	"roots":   xrootd.New,
	"sftp":    sftp.New,
	"s3":      s3.New,
	"davs":    http.New,
}

// Known says whether there is a protocol for a scheme, which is in lower case.
func Known(scheme string) bool { return schemes[scheme] != nil }

// Schemes lists the known schemes in order.
func Schemes() []string { return slices.Sorted(maps.Keys(schemes)) }

// New returns a Dialer for every scheme, bound by o. It holds an account's
// cookies and TLS sessions, so make one for each account and keep it.
func New(o remote.Options) remote.Dialer {
	access, d := remote.NewAccess(o), dialer{}
	for scheme, newDialer := range schemes {
		d[scheme] = newDialer(access)
	}
	d[http.CacheScheme] = d["pelican"]
	if o.NoLocal {
		delete(d, "file")
	}
	return delegatingDialer{d, access}
}

type dialer map[string]remote.Dialer

func (d dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	switch protocol := d[u.Scheme]; {
	case protocol != nil:
		return protocol.Dial(ctx, u)
	case u.Scheme == "file":
		return nil, remote.Errorf(remote.Unusable, "this account may not use local paths: give a URL, or ask the site's admin")
	default:
		return nil, remote.Errorf(remote.Unusable, "%q is not a known scheme: use one of %s", u.Scheme, strings.Join(Schemes(), ", "))
	}
}
