package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
)

// The page is one story, so its examples are followed in order, by an author who has no access to the site's directory.
func TestTheExamplesOfAccounts(t *testing.T) {
	t.Parallel()
	page := examplesOf(t, "docs/accounts.md")
	s := serveSite(t, apitest.AllowLoopback+"outputs: $HERE/out\ntemplates: {checksum: {command: [cksum], stdout: '{sample}'}}")
	server := testbed.Nginx(t, `if ($http_authorization != "Bearer hush") { return 401; }`)
	server.Write(t, "a", []byte("a"))
	server.Write(t, "b", []byte("b"))
	author := newUser(t)
	token := strings.TrimSpace(s.follow(page["Accounts"][0]).wait(0).stdout.String())
	author.env = append(author.env, "SLUICE_SERVER="+s.url, "SLUICE_TOKEN="+token)

	author.write("token.txt", "\ufeffhush\r\n")
	credentials := page["Your own credentials"][0].with("https://data.example.org", server.URL)
	author.follow(credentials).wait(0).shows(strings.TrimSuffix(server.URL, "/"), "token")
	author.run(0, "credential", "list", "--json").shows("[]")
	author.follow(credentials.line("set")).wait(0)

	author.write("samples.csv", fmt.Sprintf("sample,url\nfirst,%sa\n", server.URL))
	author.follow(page["Sending a list"][0]).wait(0).shows("1/1 done")
	author.write("samples.csv", author.read("samples.csv")+fmt.Sprintf("second,%sb\n", server.URL))
	author.follow(page["Refreshing a listing"][0]).wait(0).shows("2/2 done")

	bodies := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer receiver.Close()
	author.follow(page["Webhooks"][0].with("https://hooks.example.org", receiver.URL)).wait(0)
	apitest.MustContain(t, <-bodies+author.read("webhook.secret"), `"job":"again","owner":"imaging","state":"done"`, "whsec_")

	if row := strings.Fields(author.follow(page["Usage"][0]).wait(0).stdout.String())[11:]; row[0] != "imaging" || row[1] != "0/1000" {
		t.Errorf("the usage is %q", row)
	}
	s.follow(page["Suspending an account"][0]).wait(0).shows("imaging (suspended)")
}
