package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// usualServer is where the manual's examples expect a daemon.
const usualServer = "http://127.0.0.1:7450"

func checkout(t *testing.T) string {
	t.Helper()
	top, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestTheExamplesOfTheAPI(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/api.md", exampleTests{
		"The API": curlAJob, "Leases": leaseByTheManual, "Events": watchAFailure, "The Go client": runTheGoExample,
	})
}

func curlAJob(t *testing.T, u *user, examples []example) {
	testbed.Program(t, "curl")
	s, server := u.serve(""), testbed.Nginx(t)
	server.Write(t, "h1/a", []byte("strain"))
	u.follow(examples[0].at(server.URL).with(usualServer, s.url)).wait(0).shows(`"name":"scan"`, `"tasks":{"total":`)
	s.admin.AwaitEnd("scan", model.JobDone)
	s.admin.Send(200, "GET /jobs/scan/tasks/1/log", "", " 6 ")
}

func leaseByTheManual(t *testing.T, u *user, examples []example) {
	s, server := u.serve(""), testbed.Nginx(t)
	server.Write(t, "shards/a.tar", nil)
	server.Write(t, "shards/index.txt", nil)
	worker := examples[1].at(server.URL).with("python3", testbed.Program(t, "python3"))
	u.env = append(u.env, "PYTHONPATH="+checkout(t)+"/python", "SLUICE_BINARY="+plainSluice(t))
	u.env = append(u.env, "SLUICE_SERVER="+s.url, "SLUICE_TOKEN="+s.admin.Token)
	sums := u.follow(worker).wait(0).stdout.String()
	if strings.Count(sums, "b855  a.tar\n") != 3 || strings.Contains(sums, "index") {
		t.Errorf("the worker printed:\n%s", sums)
	}

	s.admin.Send(204, "DELETE /jobs/train", "")
	s.admin.NewJob("train", "train", `"lease": true`)
	var held *api.Lease
	for _, request := range regexp.MustCompile(`(?m)^(POST \S+) *(.*)$`).FindAllStringSubmatch(examples[0].text, -1) {
		if held == nil {
			held = apitest.Decode[api.LeaseReply](t, s.admin.Send(200, request[1], request[2], `"answer":"leased"`, `"ttl_seconds":60`)).Lease
		} else {
			s.admin.Send(204, strings.Replace(request[1], "ID", held.ID, 1), request[2])
		}
	}
	s.admin.Send(200, "POST /jobs/train/leases", "", `{"answer":"finished","state":"done"}`)
}

func watchAFailure(t *testing.T, u *user, examples []example) {
	s := u.serve("")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+api.Prefix+"/events", http.NoBody)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.admin.Token)
	stream, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	s.admin.NewDataset("d", apitest.Source(t, 12, 2))
	s.admin.NewJob("scan", "d", `"shell": "[ {#} != 12 ] || exit 3"`)
	var seen string
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(seen, `"job":"scan","state":"failed"`) && lines.Scan(); {
		seen += lines.Text() + "\n"
	}
	varying := regexp.MustCompile(`\d{16}|"time": ?"[^"]*"| `)
	apitest.MustContain(t, varying.ReplaceAllString(seen, ""), varying.ReplaceAllString(examples[0].text, ""))
}

const goExampleFrame = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func train(_ context.Context, paths []string) error {
	text, err := os.ReadFile(paths[0])
	fmt.Println(string(text))
	return err
}

func main() { fmt.Println(example(context.Background(), os.Getenv("SLUICE_TOKEN"))) }

func example(ctx context.Context, token string) error {
	EXAMPLE
	fmt.Println(state)
	return err
}`

func runTheGoExample(t *testing.T, u *user, examples []example) {
	s := u.serve("")
	s.admin.NewDataset("d", apitest.Source(t, 1, 4))
	s.admin.NewJob("train", "d", `"lease": true`)
	u.write("example.go", strings.Replace(goExampleFrame, "EXAMPLE", examples[0].with(usualServer, s.url).text, 1))
	program := exec.CommandContext(t.Context(), "go", "run", fmt.Sprint("-race=", testbed.Racing()), u.path("example.go"))
	program.Env = append(os.Environ(), "SLUICE_TOKEN="+s.admin.Token)
	if said, err := program.CombinedOutput(); err != nil || !strings.HasSuffix(string(said), "0000\ndone\n<nil>\n") {
		t.Errorf("%v\n%s", err, said)
	}
}

func TestTheExamplesOfConfiguration(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/configuration.md", exampleTests{"Credentials": fetchWithACredential, "Templates": runATemplate})
}

func fetchWithACredential(t *testing.T, u *user, examples []example) {
	server := testbed.Nginx(t, `if ($http_authorization != "Bearer hush") { return 401; }`)
	server.Write(t, "a", []byte("private"))
	testbed.WriteFile(t, u.path("private.token"), []byte("hush\n"), 0o600)
	s := u.serve(apitest.AllowLoopback + examples[0].with("https://private.example.org", server.URL).with("/etc/sluice", "$HERE").text)
	for account, want := range map[string]api.Answer{"imaging": api.Leased, "lab-7": api.Leased, "guest": api.Finished} {
		author := s.grant(api.Author, account)
		author.NewDataset(account, server.URL+"a")
		author.NewJob(account, account, `"lease": true`)
		author.Send(200, "POST /jobs/"+account+"/leases", `{"wait": "2m"}`, `"answer":"`+string(want))
	}
}

func runATemplate(t *testing.T, u *user, examples []example) {
	s, server := u.serve(apitest.AllowLoopback+examples[0].with("/var/lib", "$HERE").text), testbed.Nginx(t)
	server.Write(t, "night/a.gz", packed("one\ntwo\nthree\n"))
	u.env = append(u.env, "SLUICE_TOKEN="+s.grant(api.Author, "ann").Token)
	u.run(0, "submit", "--name", "peek", server.URL, "--template", "head", "--param", "lines=2", "--wait")
	u.wantFiles("sluice-outputs/*/*/*/*", map[string]string{"sluice-outputs/ann/peek/night/a.gz.txt": "one\ntwo\n"})
}

func TestTheExamplesOfOperations(t *testing.T) {
	t.Parallel()
	testExamples(t, "docs/operations.md", exampleTests{
		"Running the daemon": startADaemon, "Under systemd": installByTheManual, "Backing up": backUpAndRestore,
	})
}

func backUpAndRestore(t *testing.T, u *user, examples []example) {
	s := u.serve("")
	s.admin.NewDataset("d", apitest.Source(t, 2, 2))
	s.admin.NewJob("j", "d", `"command": ["true"]`)
	s.admin.AwaitEnd("j", model.JobDone)
	u.follow(examples[0]).wait(0)
	s.kill()
	u.follow(examples[1].with("sluice serve", "exec sluice serve --listen 127.0.0.1:0")).awaitSaying("serving")
	u.run(0, "status", "--dir", "restored", "j", "--json").shows(`"state":"done"`, `"done":2`)
}

func startADaemon(_ *testing.T, u *user, examples []example) {
	u.env = append(u.env, noDaemonNamed...)
	u.follow(examples[0].with("serve", "serve --listen 127.0.0.1:0")).awaitSaying("serving")
	u.follow(examples[1]).wait(0).shows("sluice_", "/#token=sluice_", "of 100 GB")
}
