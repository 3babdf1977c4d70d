package configs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/model"
)

// CheckListen refuses an address at which tokens would cross the network in the clear.
func (s *Site) CheckListen() error {
	if !s.Listen.Loopback() && s.TLS.CertFile == "" {
		return model.Invalidf("other machines can reach %s, so it needs TLS: "+
			"set cert_file and key_file under `tls`, or listen on 127.0.0.1", s.Listen)
	}
	return nil
}

// checkValues returns every fault that shows without reading another file.
func (s *Site) checkValues(file *yamlfile.File) error {
	faults := []error{
		checkPositive(file, "budget", int64(s.Budget)),
		checkPositive(file, "slots", int64(s.Slots)),
		checkPositive(file, "max_rate", int64(s.MaxRate)),
		checkPositive(file, "max_streams", int64(s.MaxStreams)),
		checkPositive(file, "stall", int64(s.Stall)),
		checkPositive(file, "give_up", int64(s.GiveUp)),
		checkPositive(file, "retention.jobs", int64(s.Retention.Jobs)),
		checkPositive(file, "retention.logs", int64(s.Retention.Logs)),
		checkPositive(file, "retention.events", int64(s.Retention.Events)),
		file.Fault("listen", s.CheckListen()),
		s.checkTasks(file),
		checkAllowance(file, "authors", s.Authors),
	}
	if (s.TLS.CertFile == "") != (s.TLS.KeyFile == "") {
		faults = append(faults, file.Fault("tls", errors.New("it needs both cert_file and key_file")))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		if name == "" || strings.Contains(name, "=") {
			// What follows the sign may be a secret.
			name, _, _ = strings.Cut(name, "=")
			faults = append(faults, file.Fault("environment", fmt.Errorf("write the variable %q as NAME: value", name)))
		}
	}
	for _, account := range slices.Sorted(maps.Keys(s.Accounts)) {
		faults = append(faults,
			file.Fault("accounts", access.CheckAccountName(account)),
			checkAllowance(file, "accounts."+account, s.Accounts[account]))
	}
	for i, credential := range s.Credentials {
		faults = append(faults, file.Fault(credentialPath(i), credential.Check()))
	}
	for _, name := range s.TemplateNames() {
		faults = append(faults, file.Fault("templates."+name, s.Templates[name].Check()))
	}
	if len(s.Templates) > 0 && s.Outputs == "" {
		err := errors.New("templates need a folder for what they write: set `outputs`")
		faults = append(faults, file.Fault("templates", err))
	}
	return errors.Join(faults...)
}

func credentialPath(index int) string { return fmt.Sprintf("credentials[%d]", index) }

func checkAllowance(file *yamlfile.File, path string, a access.Allowance) error {
	return errors.Join(
		checkPositive(file, path+".quota", int64(a.Quota)),
		checkPositive(file, path+".share", int64(a.Share)),
		checkPositive(file, path+".slots", int64(a.Slots)),
		checkPositive(file, path+".max_rate", int64(a.MaxRate)),
		checkPositive(file, path+".max_lease", int64(a.MaxLease)),
		checkPositive(file, path+".max_jobs", int64(a.MaxJobs)),
		checkPositive(file, path+".max_datasets", int64(a.MaxDatasets)),
		checkPositive(file, path+".max_files", a.MaxFiles),
		checkPositive(file, path+".max_list_bytes", int64(a.MaxListBytes)),
		checkPositive(file, path+".max_weight", int64(a.MaxWeight)))
}

// checkPositive is for a setting whose zero stands for its default. Someone who writes 0 means something else.
func checkPositive(file *yamlfile.File, path string, value int64) error {
	if value < 0 || value == 0 && file.Has(path) {
		return file.Fault(path, errors.New("it must be more than zero; leave it out for the default"))
	}
	return nil
}
