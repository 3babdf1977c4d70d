package access

import (
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/protocols"
)

// CheckLocations refuses the locations that are sure to be refused on
// connecting, so that the caller learns of it at once. Lists, DNS names and
// redirects can only be judged when a connection is made.
func (r *Rules) CheckLocations(account string, locations ...string) error {
	allowance := r.For(account)
	for _, location := range locations {
		u, err := parseLocation(location)
		if err != nil {
			return err
		}
		if account == "" {
			continue
		}
		if err := allowance.checkURL(u); err != nil {
			return err
		}
	}
	return nil
}

func parseLocation(location string) (*url.URL, error) {
	located, err := catalog.Locate(location, "")
	if err != nil {
		return nil, err
	}
	u, err := located.Parse()
	if err != nil {
		return nil, model.Mark(model.ErrInvalid, err)
	}
	if !protocols.Known(u.Scheme) {
		return nil, model.Invalidf("%s is not a known protocol: use one of %s",
			u.Scheme, strings.Join(protocols.Schemes(), ", "))
	}
	return u, nil
}

func (a Allowance) checkURL(u *url.URL) error {
	switch u.Scheme {
	case "file":
		return a.CheckPath(u.Path)
	case "s3":
		return nil // The host of the URL is a bucket. The endpoint is judged on connecting.
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		if err := a.CheckAddress(u.Hostname(), address); err != nil {
			return err
		}
	}
	return a.CheckHost(u.Hostname())
}

// CheckPath refuses a local path outside the account's folders. It follows links, as far as the path exists.
func (a Allowance) CheckPath(path string) error {
	for _, folder := range a.Paths {
		relative, err := filepath.Rel(confine.ResolveLinks(string(folder)), confine.ResolveLinks(path))
		if err == nil && filepath.IsLocal(relative) {
			return nil
		}
	}
	return Denyf("%q is a local path that this account may not read; an admin can allow its folder under `paths`", path)
}

// CheckHost refuses a server that is not among the account's, if it has a list of them.
func (a Allowance) CheckHost(host string) error {
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	matches := func(g Glob) bool { return Glob(strings.ToLower(string(g))).matches(name) }
	if len(a.Hosts) == 0 || slices.ContainsFunc(a.Hosts, matches) {
		return nil
	}
	return Denyf("%s is not among this account's servers; an admin can add it under `hosts`", host)
}

// CheckAddress refuses an address of host that is neither public nor in the account's networks.
func (a Allowance) CheckAddress(host string, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	if isPublic(address) || inNetworks(a.Networks, address) {
		return nil
	}
	return Denyf("%s is not at a public address; an admin can allow it under `networks`", host)
}

func isPublic(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!inNetworks(reservedNetworks, address) && !slices.Contains(ownAddresses(), address)
}

// reservedNetworks holds what netip counts as global although it is not: shared,
// benchmark and unassigned space, and the IPv6 ranges that wrap an IPv4 address.
var reservedNetworks = mustParseNetworks(
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
)

func mustParseNetworks(prefixes ...string) (networks []Network) {
	for _, prefix := range prefixes {
		networks = append(networks, Network{netip.MustParsePrefix(prefix)})
	}
	return networks
}

func inNetworks(networks []Network, address netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n Network) bool { return n.prefix.Contains(address) })
}

// ownAddresses returns this machine's addresses. Even a public one leads behind the machine's firewall.
var ownAddresses = sync.OnceValue(func() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // If a sandbox hides them, the other rules still apply.
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
})
