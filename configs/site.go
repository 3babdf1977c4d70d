package configs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/web/client"
)

// A Site is the daemon's configuration. A zero number leaves the choice to the engine.
type Site struct {
	Dir        access.Path       `yaml:"dir"`
	Budget     model.Bytes       `yaml:"budget" min:"1"`
	Slots      int               `yaml:"slots" min:"1"`
	MaxRate    model.WrittenRate `yaml:"max_rate" min:"1"`
	MaxStreams int               `yaml:"max_streams" min:"1"`
	Stall      model.Duration    `yaml:"stall" min:"1"`
	Tuner      tune.Method       `yaml:"tuner"`

	Listen Address `yaml:"listen"`
	TLS    TLS     `yaml:"tls"`

	// Drain is how long running tasks have to end after SIGTERM.
	Drain     model.Duration `yaml:"drain"`
	Retention Retention      `yaml:"retention"`
	Log       Log            `yaml:"log"`
	// Environment holds the variables that jobs get, beside the few that every program needs.
	Environment map[string]string `yaml:"environment"`

	access.Rules `yaml:",inline"`
}

// Retention says how long each kind of record is kept once it is history.
type Retention struct {
	Jobs   model.Duration `yaml:"jobs" min:"1"`
	Logs   model.Duration `yaml:"logs" min:"1"`
	Events model.Duration `yaml:"events" min:"1"`
}

// Log says what the daemon writes to standard error.
type Log struct {
	Level Level `yaml:"level"`
	JSON  bool  `yaml:"json"`
}

// Defaults is the site of a daemon with no file.
func Defaults() Site {
	const day = model.Duration(24 * time.Hour)
	return Site{
		Tuner: tune.GA, Listen: "127.0.0.1:7450", Drain: model.Duration(time.Minute),
		Retention: Retention{Jobs: 30 * day, Logs: 7 * day, Events: day},
	}
}

// LoadSite lays a file over the defaults. Its error lists every fault, each with its line.
func LoadSite(path string) (Site, error) {
	site := Defaults()
	file, err := os.Open(path)
	if err != nil {
		return site, model.Invalidf("read the configuration: %w", err)
	}
	defer file.Close()
	err = decode(path, file, &site)
	return site, err
}

// Check names the key that is wrong, if one is.
func (s *Site) Check() (key string, err error) {
	switch {
	case !s.Listen.Loopback() && s.TLS.CertFile == "":
		return "listen", fmt.Errorf("other machines can reach %s, so it needs TLS: set cert_file and key_file under `tls`, or listen on 127.0.0.1", s.Listen)
	case len(s.Templates) > 0 && s.Outputs == "":
		return "templates", errors.New("templates need a folder for what they write: set `outputs`")
	}
	for account := range s.Accounts {
		if err := access.CheckAccount(account); err != nil {
			return "accounts", err
		}
	}
	for name := range s.Environment {
		if name == "" || strings.Contains(name, "=") {
			return "environment", fmt.Errorf("%q is not a variable's name: write NAME: value", name)
		}
	}
	return "", nil
}

// KeepFixed puts back the settings that a running daemon cannot change, and names those that differed.
func (s *Site) KeepFixed(old Site) (keys []string) {
	keep(&keys, "dir", &s.Dir, old.Dir)
	keep(&keys, "listen", &s.Listen, old.Listen)
	keep(&keys, "max_streams", &s.MaxStreams, old.MaxStreams)
	keep(&keys, "stall", &s.Stall, old.Stall)
	keep(&keys, "tuner", &s.Tuner, old.Tuner)
	keep(&keys, "log.json", &s.Log.JSON, old.Log.JSON)
	if (s.TLS.Certificate == nil) != (old.TLS.Certificate == nil) {
		s.TLS, keys = old.TLS, append(keys, "tls")
	}
	if !maps.Equal(s.Environment, old.Environment) {
		s.Environment, keys = old.Environment, append(keys, "environment")
	}
	return keys
}

func keep[T comparable](keys *[]string, key string, setting *T, old T) {
	if *setting != old {
		*setting, *keys = old, append(*keys, key)
	}
}

// harmless lists the variables that jobs take from the daemon, whose others may be secrets.
var harmless = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// JobEnvironment returns the whole environment of the daemon's jobs.
func (s *Site) JobEnvironment() []string {
	values := map[string]string{}
	for _, name := range harmless {
		if value, set := os.LookupEnv(name); set {
			values[name] = value
		}
	}
	maps.Copy(values, s.Environment)
	environment := []string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		environment = append(environment, name+"="+values[name])
	}
	return environment
}

// TLS names the daemon's certificate and its key.
type TLS struct {
	CertFile access.Path `yaml:"cert_file"`
	KeyFile  access.Path `yaml:"key_file"`
	// Certificate is what the files held when they were checked.
	Certificate *tls.Certificate
}

// Check reads the files, and names the key that is wrong if one is.
func (t *TLS) Check() (key string, err error) {
	if t.CertFile == "" || t.KeyFile == "" {
		return "", errors.New("it needs both cert_file and key_file")
	}
	certificate, err := tls.LoadX509KeyPair(string(t.CertFile), string(t.KeyFile))
	t.Certificate = &certificate
	return "cert_file", err
}

// An Address is a host and port to listen on.
type Address string

// UnmarshalText refuses a host or a port alone.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, _ := net.SplitHostPort(string(text))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%q is not an address: write it like 127.0.0.1:7450, or :7450 for every interface", text)
	}
	*a = Address(text)
	return nil
}

// Loopback says whether only this machine can connect to a.
func (a Address) Loopback() bool {
	host, _, _ := net.SplitHostPort(string(a))
	return client.Loopback(host)
}

// A Level is the least severity that is logged.
type Level slog.Level

// UnmarshalText names the choices when it is given none of them.
func (l *Level) UnmarshalText(text []byte) error {
	if (*slog.Level)(l).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not a level: use debug, info, warn or error", text)
	}
	return nil
}
