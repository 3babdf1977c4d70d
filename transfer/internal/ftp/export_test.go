package ftp

import (
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

// MarkSequential tells a Dialer what it would learn from a server that loses commands sent in a batch.
func MarkSequential(d remote.Dialer, u *url.URL) {
	known, _ := d.(*dialer).servers.LoadOrStore(remote.Origin(u), new(server))
	known.(*server).sequential.Store(true)
}
