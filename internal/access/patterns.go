package access

import (
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// A Glob is a name in which * stands for any text.
type Glob string

// UnmarshalText refuses a glob that could never match.
func (g *Glob) UnmarshalText(text []byte) error {
	written := string(text)
	_, err := path.Match(written, "")
	if err != nil || written == "" || strings.Contains(written, "/") {
		return fmt.Errorf("%q is not a name or a pattern such as *.example.org; it has no scheme or path",
			model.Redact(written))
	}
	*g = Glob(written)
	return nil
}

func (g Glob) matches(name string) bool {
	matches, _ := path.Match(string(g), name) // UnmarshalText has checked the syntax
	return matches
}

func matchAny(globs []Glob, name string) bool {
	return slices.ContainsFunc(globs, func(g Glob) bool { return g.matches(name) })
}

// A DatasetPattern selects datasets to share. "survey-*" selects only the site's
// own, and "imaging/raw-*" those of the account imaging. Authors choose their
// datasets' names, so a name alone must never be enough to share one.
type DatasetPattern struct {
	owner Glob // empty for the site
	name  Glob
}

// UnmarshalText reads NAME or ACCOUNT/NAME, where each part is a Glob.
func (p *DatasetPattern) UnmarshalText(text []byte) error {
	owner, name, hasOwner := strings.Cut(string(text), "/")
	if !hasOwner {
		name = owner
	}
	if p.name.UnmarshalText([]byte(name)) != nil || hasOwner && p.owner.UnmarshalText([]byte(owner)) != nil {
		return fmt.Errorf("%q selects no dataset: write survey-* for the site's, or imaging/raw-* for an account's",
			model.Redact(string(text)))
	}
	return nil
}

func (p DatasetPattern) matches(owner, name string) bool {
	return (p.owner == "") == (owner == "") && p.owner.matches(owner) && p.name.matches(name)
}

// A Network is a range of addresses, or one address.
type Network struct{ prefix netip.Prefix }

// UnmarshalText reads "10.1.0.0/16" or "10.1.2.3".
func (n *Network) UnmarshalText(text []byte) error {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		n.prefix = netip.PrefixFrom(address, address.BitLen())
		return nil
	}
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a network: write it like 10.1.0.0/16 or 10.1.2.3", text)
	}
	n.prefix = prefix
	return nil
}

// A Path is absolute, so that it does not depend on where the daemon was started.
type Path string

// UnmarshalText refuses a relative path.
func (p *Path) UnmarshalText(text []byte) error {
	if !filepath.IsAbs(string(text)) {
		return fmt.Errorf("%q is not an absolute path: start it with /", text)
	}
	*p = Path(filepath.Clean(string(text)))
	return nil
}
