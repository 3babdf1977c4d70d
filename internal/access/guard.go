package access

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// reserved holds what netip counts as global and is not: shared, benchmark and
// unassigned space, and the IPv6 ranges that wrap an IPv4 address of any kind.
var reserved = networks(
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
)

func networks(prefixes ...string) (all []Network) {
	for _, prefix := range prefixes {
		all = append(all, Network{netip.MustParsePrefix(prefix)})
	}
	return all
}

func within(networks []Network, address netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n Network) bool { return n.prefix.Contains(address) })
}

// ownAddresses may be public, and still lead behind the machine's firewall.
var ownAddresses = sync.OnceValue(func() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // a sandbox that hides them leaves the other rules in force
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
})

func public(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() && !within(reserved, address) && !slices.Contains(ownAddresses(), address)
}

func (a Allowance) checkAddress(host string, address netip.Addr) error {
	if address = address.Unmap().WithZone(""); public(address) || within(a.Networks, address) {
		return nil
	}
	return Denyf("%s is not at a public address; an admin can allow it under `networks`", host)
}

func (a Allowance) checkHost(host string) error {
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	listed := func(g Glob) bool { return matchAny([]Glob{Glob(strings.ToLower(string(g)))}, name) }
	if len(a.Hosts) == 0 || slices.ContainsFunc(a.Hosts, listed) {
		return nil
	}
	return Denyf("%s is not among this account's servers; an admin can add it under `hosts`", host)
}

// A guard judges each connection that is made for one account.
type guard struct {
	Allowance
	// named holds the addresses that listed hosts have had: FTP opens its data connections by address.
	named sync.Map
}

func (g *guard) check(host string, to netip.AddrPort) error {
	if err := g.checkAddress(host, to.Addr()); err != nil || len(g.Hosts) == 0 {
		return err
	}
	if _, known := g.named.Load(host); known {
		return nil
	}
	err := g.checkHost(host)
	if err == nil {
		g.named.Store(to.Addr().String(), true)
	}
	return err
}
