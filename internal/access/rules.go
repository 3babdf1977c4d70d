// Package access decides what each account may ask of a site: which servers,
// folders and datasets it may read, and what its jobs may do.
//
// The empty account is the site's own. Admins act as it, and no rule binds it.
package access

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/jobtemplate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// ErrDenied matches every refusal that comes from the rules or from a caller's role.
var ErrDenied = errors.New("the site's rules do not allow it")

// Denyf formats an error that matches ErrDenied.
func Denyf(format string, args ...any) error {
	return model.Mark(ErrDenied, fmt.Errorf(format, args...))
}

// Rules are what a site's admin allows its authors. The zero Rules let them
// lease files from public servers.
type Rules struct {
	// Authors applies to every account, and Accounts adds to it.
	Authors     Allowance                       `yaml:"authors"`
	Accounts    map[string]Allowance            `yaml:"accounts"`
	Credentials []Credential                    `yaml:"credentials"`
	Templates   map[string]jobtemplate.Template `yaml:"templates"`
	// Stored returns the credentials that an account has stored for itself. It may be nil.
	Stored func(account string) []remote.Credential `yaml:"-"`
	// Outputs holds a folder for each account, and in that a folder for each job that runs a template or an author's command.
	Outputs Path `yaml:"outputs"`
}

// An Allowance is what an account may use.
type Allowance struct {
	// AccountLimits are as the admin has written them. Rules.Limits adds the defaults.
	model.AccountLimits `yaml:",inline"`
	MaxWeight           int `yaml:"max_weight"`
	// Hosts lists the only servers to connect to. If it is empty, any server will do.
	Hosts []Glob `yaml:"hosts"`
	// Networks lists the addresses that are allowed although they are not public.
	Networks []Network `yaml:"networks"`
	// Paths lists the local folders that may be sources.
	Paths []Path `yaml:"paths"`
	// Datasets lists the datasets of other owners that the account's jobs may read.
	Datasets []DatasetPattern `yaml:"datasets"`

	// TaskAllowance is as the admin has written it. Rules.TasksFor combines it with that of all authors.
	TaskAllowance `yaml:",inline"`
}

// For returns everything that an account is allowed, apart from its Limits.
func (r *Rules) For(account string) Allowance {
	all, own := r.Authors, r.Accounts[account]
	return Allowance{
		MaxWeight: cmp.Or(own.MaxWeight, all.MaxWeight, 1),
		Hosts:     slices.Concat(all.Hosts, own.Hosts),
		Networks:  slices.Concat(all.Networks, own.Networks),
		Paths:     slices.Concat(all.Paths, own.Paths),
		Datasets:  slices.Concat(all.Datasets, own.Datasets),
	}
}

// A RuleStore holds the current rules, which a reload may replace. Its zero
// value holds the zero Rules. It is safe for concurrent use.
type RuleStore struct{ rules atomic.Pointer[Rules] }

// Set applies new rules to later requests and connections.
func (s *RuleStore) Set(r Rules) { s.rules.Store(&r) }

// Get returns the current rules, which the caller must not change. The pointer stays the same until the next Set.
func (s *RuleStore) Get() *Rules {
	if s.rules.Load() == nil {
		s.rules.CompareAndSwap(nil, &Rules{})
	}
	return s.rules.Load()
}
