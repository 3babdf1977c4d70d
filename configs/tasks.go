package configs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/yamlfile"
)

// secretsAtHome are where the daemon's user keeps the logins that serve admins' datasets.
var secretsAtHome = []string{".netrc", ".ssh", ".aws", ".globus"}

// PrivatePaths returns the absolute paths of all that authors' tasks must never reach, whatever else is listed.
func (s *Site) PrivatePaths() (paths []string) {
	named := []string{string(s.Dir), string(s.Outputs), s.File, string(s.TLS.KeyFile)}
	for _, credential := range s.Credentials {
		for _, file := range credential.Files() {
			if file.Secret {
				named = append(named, file.Path)
			}
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range secretsAtHome {
			named = append(named, filepath.Join(home, name))
		}
	}
	for _, path := range named {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			paths = append(paths, absolute)
		}
	}
	return paths
}

// checkTasks returns every fault in what authors' tasks are allowed.
func (s *Site) checkTasks(file *yamlfile.File) error {
	check := func(path string, a access.TaskAllowance) error {
		return errors.Join(
			file.Fault(path, a.Check(s.Outputs)),
			checkPositive(file, path+".max_memory", int64(a.MaxMemory)),
			checkPositive(file, path+".max_output", int64(a.MaxOutput)),
			checkPositive(file, path+".max_processes", int64(a.MaxProcesses)))
	}
	faults := []error{check("authors", s.Authors.TaskAllowance)}
	for _, account := range slices.Sorted(maps.Keys(s.Accounts)) {
		faults = append(faults, check("accounts."+account, s.Accounts[account].TaskAllowance))
	}
	if len(s.Cgroups) > confine.MaxCgroups {
		err := fmt.Errorf("list at most %d: one of version 2, or those of version 1 for memory and pids", confine.MaxCgroups)
		faults = append(faults, file.Fault("cgroups", err))
	}
	return errors.Join(faults...)
}
