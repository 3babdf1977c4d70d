package configs

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func load(t *testing.T, text string) (Site, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "site.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	site, err := LoadSite(path)
	site.File = "" // Tests compare what different files hold.
	return site, err
}

func TestTheExamplesWorkTogether(t *testing.T) {
	site, err := LoadSite("site.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if site.Budget != 500e9 || site.MaxRate != 1e9 || site.Retention.Logs.Std() != 7*24*time.Hour || site.Limits("imaging", site.Budget).Quota != 200e9 {
		t.Errorf("read %+v", site)
	}
	file, err := os.Open("jobs.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	work, err := jobfile.Read("jobs.yaml", file)
	if err != nil || len(work.Jobs) != 3 || work.Datasets[1].Upper != 4e9 || *work.Jobs[2].Shuffle != 7 {
		t.Fatalf("read %+v, %v", work, err)
	}
	for _, request := range append(work.Jobs, api.JobRequest{JobSpec: model.JobSpec{Name: "peek"}, Template: "head"}) {
		job, err := site.AdmitJob("", request.JobSpec, request.Template)
		if err == nil && !job.Lease {
			_, err = command.Parse(job)
		}
		if err != nil {
			t.Errorf("%s: %v", request.Name, err)
		}
	}
}

func TestEachFaultIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"slots: 2\nbugdet: 1GB":        `line 2: unknown key "bugdet"`,
		"\n\nbudget: 10X":              `line 3: budget: "10X" is not a size`,
		"max_rate: 1Gbit":              "line 1: max_rate: \"1Gbit\" looks like bits",
		"budget: 0":                    "line 1: budget: it must be more than zero",
		"budget: -5":                   `line 1: budget: "-5" is not a size`,
		"slots: 1.5":                   `line 1: slots: "1.5" is not a whole number`,
		"slots: -1":                    "line 1: slots: it must be more than zero",
		"slots: 010":                   `line 1: slots: "010" is not a whole number`,
		"credentials: pw":              "line 1: credentials: expected a list",
		"credentials: [pw]":            "line 1: credentials[0]: expected keys and values",
		"authors: {hosts: [a, ~]}":     "line 1: authors.hosts: an item is empty",
		"authors: {datasets: [a/b/c]}": `line 1: authors.datasets[0]: "a/b/c" selects no dataset`,
		"accounts: {a.b: {quota: 0}}":  "line 1: accounts.a.b.quota: it must be more than zero",
		"just text":                    "line 1: expected keys and values",
		"templates:\n t: {shell: x, output: [a=../x]}":            "line 2: templates.t.output: it must be a relative path",
		"templates:\n t: {shell: x, queue: gpu}":                  "are for a batch system",
		"outputs: /o\ntemplates:\n t: {command: [no-such]}":       `line 3: templates.t.command: there is no program "no-such"`,
		"credentials:\n- origin: ftp://h\n  token_file: /no/such": "line 3: credentials[0].token_file: open /no/such",
		"slots: 1\nslots: 2":                                      `mapping key "slots" already defined at line 1`,
		"slots: 1\n---\nslots: 2":                                 "line 2: a second document begins",
		"log:\n\tjson: true":                                      "line 2: found character that cannot start any token; indent with plain spaces",
		"log:\n  json: perhaps":                                   `line 2: log.json: "perhaps" is neither true nor false`,
		"retention: 3d":                                           "line 1: retention: expected keys and values",
		"retention:\n  jobs: 1 month":                             `line 2: retention.jobs: "1 month" is not a length of time`,
		"slots: 1\nlisten: :7450":                                 "line 2: listen: other machines can reach :7450, so it needs TLS",
		"listen: 7450":                                            `line 1: listen: "7450" is not an address`,
		"tls:\n  cert_file: /x":                                   "line 1: tls: it needs both",
		"tls: {cert_file: /x, key_file: /y}":                      "line 1: tls.cert_file: open /x",
		"dir: data":                                               `line 1: dir: "data" is not an absolute path`,
		"tuner: best":                                             `line 1: tuner: "best" is not a tuner`,
		"authors:\n  hosts: [https://a.org]":                      `line 2: authors.hosts[0]: "https://a.org" is not a name`,
		"authors:\n  hosts: a.org":                                "line 2: authors.hosts: expected a list",
		"accounts:\n  a:\n    networks: [10.1]":                   `line 3: accounts.a.networks[0]: "10.1" is not a network`,
		"accounts:\n  ../a: {}":                                   `line 1: accounts: "../a" is not an account's name`,
		"credentials:\n- origin: ftp://u:pw@h":                    "line 2: credentials[0].origin: a credential is bound to one server",
		"templates:\n  t: {command: [wc]}":                        "line 1: templates: templates need a folder",
		"templates:\n  t:":                                        "line 2: templates.t: a template needs either",
		"templates:\n  t: {command: [wc, {}]}":                    "line 2: templates.t.command[1]: expected one value; put it in quotes",
		"templates:\n t: {shell: x, stdout: /x}":                  "line 2: templates.t.stdout: it must be a relative path",
		"authors: &a {<<: *a}":                                    "cyclic merge alias",
		"budget: x\nslots: y":                                     `line 2: slots: "y"`,
	} {
		site, err := load(t, text)
		err = cmp.Or(err, site.Missing)
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pw") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	want := Defaults()
	want.Budget, want.Retention.Logs = 2<<30, model.Duration(time.Hour)
	if got, err := load(t, "slots: '10'\nlog: {json: 'true'}"); err != nil || got.Slots != 10 || !got.Log.JSON {
		t.Errorf("values in quotes: got %+v, %v", got, err)
	}
	for _, text := range []string{
		"budget: 2GiB\nretention:\n  logs: 1h\n",
		"\ufeff---\r\nbudget: 2 gib  # plenty\r\nslots:\r\nretention:\r\n  logs: '3600'\r\n---\r\n",
		`{"budget": 2147483648, "retention": {"logs": "60m"}}`,
		"budget: 2GiB\nretention:\n  logs: 1h\n  <<: {logs: 5h}\n",
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if got, err := load(t, "# nothing yet\n"); err != nil || !reflect.DeepEqual(got, Defaults()) {
		t.Errorf("an empty file: got %+v, %v", got, err)
	}
}

func TestSecretsLiveOnlyInFilesThatWorkersCannotRead(t *testing.T) {
	dir := t.TempDir()
	config, secret := filepath.Join(dir, "site.yaml"), filepath.Join(dir, "secret")
	for _, c := range []struct {
		setting                string
		configMode, secretMode os.FileMode
		wantRefused            string
	}{
		{"password: hush", 0o600, 0o644, ""},
		{"password: hush", 0o640, 0o600, "password"},
		{"password: hush", 0o604, 0o600, "password"},
		{"password_file: " + secret, 0o644, 0o600, ""},
		{"password_file: " + secret, 0o600, 0o640, "password_file"},
		{"token_file: " + secret, 0o600, 0o644, "token_file"},
	} {
		testbed.WriteFile(t, config, []byte("credentials:\n- origin: ftp://h\n  "+c.setting), 0o600)
		testbed.WriteFile(t, secret, []byte("\ufeffhush\r\n"), 0o600)
		if err := errors.Join(os.Chmod(config, c.configMode), os.Chmod(secret, c.secretMode)); err != nil {
			t.Fatal(err)
		}
		site, err := LoadSite(config)
		if c.wantRefused == "" {
			if err != nil || site.Credentials[0].Password != "hush" {
				t.Errorf("%+v: got the password %q, %v", c, site.Credentials[0].Password, err)
			}
		} else if fault, ok := errors.AsType[*model.FieldError](err); !ok || fault.Field != c.wantRefused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAPasswordFileHoldsOneLineHoweverItIsSaved(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfeh\x00i\x00\r\x00\n\x00": "hi",
		"\n h i \n\n":                    " h i ",
		"ann\nhi\n":                      "",
	} {
		secret := testbed.WriteFile(t, filepath.Join(t.TempDir(), "secret"), []byte(text), 0o600)
		site, err := load(t, "credentials:\n- origin: ftp://h\n  password_file: "+secret)
		if (err != nil) != (want == "") || err == nil && site.Credentials[0].Password != want {
			t.Errorf("%q gave the password %q, %v", text, site.Credentials[0].Password, err)
		}
	}
}

func TestTheKeyOfTheCertificateIsASecretToo(t *testing.T) {
	identity := testbed.NewCA(t).Issue(t, "localhost")
	if err := os.Chmod(identity.KeyFile, 0o640); err != nil {
		t.Fatal(err)
	}
	_, err := load(t, "tls: {cert_file: "+identity.CertFile+", key_file: "+identity.KeyFile+"}")
	if err == nil || !strings.Contains(err.Error(), "tls.key_file: other users can read") {
		t.Errorf("a key that the daemon's group can read gave %v", err)
	}
}

func TestJobsInheritNoSecrets(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	t.Setenv("TZ", "UTC")
	site, err := load(t, "environment: {THREADS: 010, PATH: /opt/bin}")
	got := site.JobEnvironment()
	for _, want := range []string{"TZ=UTC", "THREADS=010", "PATH=/opt/bin"} {
		if !slices.Contains(got, want) || strings.Contains(strings.Join(got, " "), "hush") {
			t.Errorf("got %q, %v; want %s and no secret", got, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"site.yaml", "jobs.yaml"} {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, workErr := jobfile.Read("f", strings.NewReader(text))
		_, siteErr := yamlfile.Decode("f", strings.NewReader(text), new(Site))
		for _, err := range []error{workErr, siteErr} {
			if err != nil && !errors.Is(err, model.ErrInvalid) {
				t.Errorf("%v is not marked as the user's fault", err)
			}
		}
	})
}
