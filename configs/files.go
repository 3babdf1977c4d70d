package configs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/jobtemplate"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/model"
)

// loadFiles reads the certificate and the passwords that the configuration at path names.
func (s *Site) loadFiles(file *yamlfile.File, path string) error {
	faults := []error{file.Fault("tls.cert_file", s.TLS.load()), file.Fault("tls.key_file", checkPrivate(string(s.TLS.KeyFile)))}
	for i := range s.Credentials {
		faults = append(faults, file.Fault(credentialPath(i), loadCredential(&s.Credentials[i], path)))
	}
	return errors.Join(faults...)
}

// findMissing returns the faults for Site.Missing.
func (s *Site) findMissing(file *yamlfile.File) error {
	var faults []error
	for i, credential := range s.Credentials {
		for _, named := range credential.Files() {
			faults = append(faults, file.Fault(credentialPath(i)+"."+named.Key, checkReadable(named.Path)))
		}
	}
	for _, name := range s.TemplateNames() {
		faults = append(faults, file.Fault("templates."+name+".command", s.checkProgram(s.Templates[name])))
	}
	return errors.Join(faults...)
}

func (t *TLS) load() error {
	if t.CertFile == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(string(t.CertFile), string(t.KeyFile))
	if err != nil {
		return err
	}
	t.Certificate = &certificate
	return nil
}

func loadCredential(c *access.Credential, configPath string) error {
	if c.Password != "" {
		if err := checkPrivate(configPath); err != nil {
			return model.FieldErrorf("password", "%w, or move the password to a `password_file`", err)
		}
	}
	for _, file := range c.Files() {
		if !file.Secret {
			continue
		}
		if err := checkPrivate(file.Path); err != nil {
			return &model.FieldError{Field: file.Key, Err: err}
		}
	}
	if c.PasswordFile == "" {
		return nil
	}
	text, err := textfile.Read(string(c.PasswordFile))
	if err != nil {
		return &model.FieldError{Field: "password_file", Err: err}
	}
	c.Password = strings.Trim(text, "\n")
	if c.Password == "" {
		return model.FieldErrorf("password_file", "%s is empty: put the password in it", c.PasswordFile)
	}
	if strings.Contains(c.Password, "\n") {
		return model.FieldErrorf("password_file", "%s has several lines: put only the password in it", c.PasswordFile)
	}
	return nil
}

func checkReadable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// checkPrivate refuses a file of secrets that workers could read. They join
// the daemon's group to reach the staged files, so that group counts as strangers.
func checkPrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // A file that is missing gives nothing away, and findMissing reports it.
	}
	const groupReads, othersRead = 0o040, 0o004
	inDaemonsGroup := int(info.Sys().(*syscall.Stat_t).Gid) == os.Getegid()
	if info.Mode()&othersRead != 0 || info.Mode()&groupReads != 0 && inDaemonsGroup {
		return fmt.Errorf("other users can read the secret in %s: give the file to the daemon's user with mode 600", path)
	}
	return nil
}

// checkProgram looks for a template's program on the PATH that its jobs will have.
func (s *Site) checkProgram(t jobtemplate.Template) error {
	// A batch system's nodes may have programs that this machine lacks.
	if len(t.Command) == 0 || t.Remote() {
		return nil
	}
	program := t.Command[0]
	var candidates []string
	switch {
	case strings.Contains(program, "{"):
		return nil // Each task fills in the placeholder.
	case filepath.IsAbs(program):
		candidates = []string{program}
	case strings.Contains(program, "/"):
		return nil // It is relative to the folder of a job that does not exist yet.
	default:
		for _, dir := range filepath.SplitList(s.jobVariables()["PATH"]) {
			candidates = append(candidates, filepath.Join(dir, program))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil {
			return nil
		}
	}
	return fmt.Errorf("there is no program %q: install it, give its full path, or set PATH under `environment`", program)
}
