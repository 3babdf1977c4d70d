// Package configs reads a site's configuration and the simulator's scenarios,
// and holds working examples of every file that users write.
package configs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

// A Site is the daemon's configuration. A number that is zero leaves the choice to the engine.
type Site struct {
	Dir        access.Path       `yaml:"dir"`
	Budget     model.Bytes       `yaml:"budget"`
	Slots      int               `yaml:"slots"`
	MaxRate    model.WrittenRate `yaml:"max_rate"`
	MaxStreams int               `yaml:"max_streams"`
	Stall      model.Duration    `yaml:"stall"`
	GiveUp     model.Duration    `yaml:"give_up"`
	Tuner      tune.Method       `yaml:"tuner"`

	Listen Address `yaml:"listen"`
	TLS    TLS     `yaml:"tls"`

	// Drain is how long running tasks have to end after SIGTERM.
	Drain     model.Duration `yaml:"drain"`
	Retention Retention      `yaml:"retention"`
	Log       Log            `yaml:"log"`
	// Environment holds the variables that jobs get, beside the few that every program needs.
	Environment map[string]string `yaml:"environment"`

	// Cgroups are those under which authors' tasks are limited. Without any, the daemon uses its own if it may.
	Cgroups []access.Path `yaml:"cgroups"`

	access.Rules `yaml:",inline"`

	// File is the path that the configuration was loaded from, if any.
	File string `yaml:"-"`
	// Missing lists the files and programs that credentials and templates name, and that were not there when the
	// configuration was loaded. The daemon can start without them, and they may appear before a job needs them.
	Missing error `yaml:"-"`
}

// TLS names the daemon's certificate and its key.
type TLS struct {
	CertFile access.Path `yaml:"cert_file"`
	KeyFile  access.Path `yaml:"key_file"`
	// Certificate is what the two files held when the configuration was loaded.
	Certificate *tls.Certificate `yaml:"-"`
}

// Retention says how long each kind of record is kept once it has ended.
type Retention struct {
	Jobs   model.Duration `yaml:"jobs"`
	Logs   model.Duration `yaml:"logs"`
	Events model.Duration `yaml:"events"`
}

// Log says what the daemon writes to standard error.
type Log struct {
	Level Level `yaml:"level"`
	JSON  bool  `yaml:"json"`
}

// Defaults returns the configuration of a daemon that is given no file.
func Defaults() Site {
	const day = model.Duration(24 * time.Hour)
	return Site{
		Tuner:     tune.GA,
		Listen:    "127.0.0.1:7450",
		Drain:     model.Duration(time.Minute),
		Retention: Retention{Jobs: 30 * day, Logs: 7 * day, Events: day},
	}
}

// LoadSite lays a file over the defaults, and reads the certificate and the
// passwords that it names. The error lists every fault, each with its line.
func LoadSite(path string) (Site, error) {
	site := Defaults()
	site.File = path
	source, err := os.Open(path)
	if err != nil {
		return site, model.Invalidf("read the configuration: %w", err)
	}
	defer source.Close()
	file, err := yamlfile.Decode(path, source, &site)
	if err != nil {
		return site, err
	}
	if err := site.checkValues(file); err != nil {
		return site, err
	}
	site.Missing = site.findMissing(file)
	err = site.loadFiles(file, path)
	return site, err
}

// KeepFixed puts back the settings that a running daemon cannot change, and returns the keys of those that differed.
func (s *Site) KeepFixed(old Site) (keys []string) {
	keep(&keys, "dir", &s.Dir, old.Dir)
	keep(&keys, "listen", &s.Listen, old.Listen)
	keep(&keys, "max_streams", &s.MaxStreams, old.MaxStreams)
	keep(&keys, "stall", &s.Stall, old.Stall)
	keep(&keys, "give_up", &s.GiveUp, old.GiveUp)
	keep(&keys, "tuner", &s.Tuner, old.Tuner)
	keep(&keys, "log.json", &s.Log.JSON, old.Log.JSON)
	if (s.TLS.Certificate == nil) != (old.TLS.Certificate == nil) {
		s.TLS = old.TLS
		keys = append(keys, "tls")
	}
	if !slices.Equal(s.Cgroups, old.Cgroups) {
		s.Cgroups = old.Cgroups
		keys = append(keys, "cgroups")
	}
	if !maps.Equal(s.Environment, old.Environment) {
		s.Environment = old.Environment
		keys = append(keys, "environment")
	}
	return keys
}

func keep[T comparable](keys *[]string, key string, setting *T, old T) {
	if *setting != old {
		*setting = old
		*keys = append(*keys, key)
	}
}

// inheritedVariables lists the variables that jobs take from the daemon. Its others may be secrets.
var inheritedVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// JobEnvironment returns the whole environment of the daemon's jobs.
func (s *Site) JobEnvironment() []string {
	values := s.jobVariables()
	environment := []string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		environment = append(environment, name+"="+values[name])
	}
	return environment
}

func (s *Site) jobVariables() map[string]string {
	values := map[string]string{}
	for _, name := range inheritedVariables {
		if value, set := os.LookupEnv(name); set {
			values[name] = value
		}
	}
	maps.Copy(values, s.Environment)
	return values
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
	return host == "localhost" || net.ParseIP(host).IsLoopback()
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
