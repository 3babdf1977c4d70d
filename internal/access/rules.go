package access

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Rules are what a site's admin allows its authors. The zero Rules let them
// lease files from public servers.
type Rules struct {
	// Authors applies to every account, and Accounts adds to it.
	Authors     Allowance            `yaml:"authors"`
	Accounts    map[string]Allowance `yaml:"accounts"`
	Credentials []Credential         `yaml:"credentials"`
	Templates   map[string]Template  `yaml:"templates"`
	// Outputs holds a folder for each account, and in that one for each job that runs a template.
	Outputs Path `yaml:"outputs"`
}

// An Allowance is what an account may use.
type Allowance struct {
	// Quota caps the stock of the account's datasets. Zero is half the budget.
	Quota     model.Bytes `yaml:"quota" min:"1"`
	MaxWeight int         `yaml:"max_weight" min:"1"`
	// Hosts, unless it is empty, lists the only servers to connect to.
	Hosts []Glob `yaml:"hosts"`
	// Networks lists the addresses that are allowed although they are not public.
	Networks []Network `yaml:"networks"`
	// Paths lists the local folders that may be sources.
	Paths []Path `yaml:"paths"`
	// Datasets lists those of other owners that the account's jobs may read.
	Datasets []Glob `yaml:"datasets"`
}

// For returns all that an account is allowed.
func (r *Rules) For(account string) Allowance {
	all, own := r.Authors, r.Accounts[account]
	return Allowance{
		Quota:     cmp.Or(own.Quota, all.Quota),
		MaxWeight: cmp.Or(own.MaxWeight, all.MaxWeight, 1),
		Hosts:     slices.Concat(all.Hosts, own.Hosts),
		Networks:  slices.Concat(all.Networks, own.Networks),
		Paths:     slices.Concat(all.Paths, own.Paths),
		Datasets:  slices.Concat(all.Datasets, own.Datasets),
	}
}

// Quota is the most that an account may hold of a budget, or zero for no cap.
func (r *Rules) Quota(account string, budget model.Bytes) model.Bytes {
	if account == "" {
		return 0
	}
	return cmp.Or(r.Accounts[account].Quota, r.Authors.Quota, budget/2)
}

// A Credential is one of the site's, with the authors who may use it. Admins always may.
type Credential struct {
	remote.Credential `yaml:",inline"`
	Accounts          []Glob `yaml:"accounts"`
}

// Check names the key that is wrong, if one is.
func (c *Credential) Check() (key string, err error) {
	u, err := url.Parse(c.Origin)
	if err != nil || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "origin", errors.New("a credential is bound to one server: give only its scheme and host, as in https://data.example.org")
	}
	for key, file := range map[string]string{"token_file": c.TokenFile, "cert_file": c.CertFile, "key_file": c.KeyFile, "ca": c.CA, "known_hosts": c.KnownHosts} {
		if file != "" {
			if err := new(Path).UnmarshalText([]byte(file)); err != nil {
				return key, err
			}
		}
	}
	return "", nil
}

func (c *Credential) serves(account string) bool {
	return account == "" || matchAny(c.Accounts, account)
}

var accountPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// CheckAccount refuses a name that could not be a folder's.
func CheckAccount(name string) error {
	if !accountPattern.MatchString(name) {
		return model.Invalidf("%q is not an account's name: use up to 64 letters, digits and _ . @ -, starting with a letter or digit", name)
	}
	return nil
}

// A Glob is a name in which * stands for any text.
type Glob string

// UnmarshalText refuses what could never match.
func (g *Glob) UnmarshalText(text []byte) error {
	if _, err := path.Match(string(text), ""); err != nil || len(text) == 0 || strings.Contains(string(text), "/") {
		return fmt.Errorf("%q is not a name or a pattern such as *.example.org; it has no scheme or path", model.Redact(string(text)))
	}
	*g = Glob(text)
	return nil
}

func matchAny(globs []Glob, name string) bool {
	return slices.ContainsFunc(globs, func(g Glob) bool {
		matches, _ := path.Match(string(g), name)
		return matches
	})
}

// A Network is a range of addresses, or one address.
type Network struct{ prefix netip.Prefix }

// UnmarshalText reads "10.1.0.0/16" or "10.1.2.3".
func (n *Network) UnmarshalText(text []byte) error {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		n.prefix = netip.PrefixFrom(address, address.BitLen())
	} else if n.prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not a network: write it like 10.1.0.0/16 or 10.1.2.3", text)
	}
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
