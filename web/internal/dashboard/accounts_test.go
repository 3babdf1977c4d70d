package dashboard_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestAuthorsSeeTheirUsageAndAdminsEveryAccount(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	token := s.tokenFor(api.Author, "imaging").Secret
	s.tokenFor(api.Author, "genomics")
	author := s.as(token)
	_, err := author.AddDataset(t.Context(), model.DatasetSpec{Name: "survey", Sources: []string{smallFiles(t, 7)}})
	check(t, err)
	_, err = author.Submit(t.Context(), api.JobRequest{JobSpec: model.JobSpec{Name: "heads", Datasets: []string{"survey"}}, Template: "head"})
	check(t, err)
	s.awaitState("heads", model.JobDone)
	me, err := author.Caller(t.Context())
	check(t, err)

	s.signIn(b, token, "/")
	b.click(`nav [href="/accounts"]`)
	b.sees("#quota", "of "+me.Quota.String())
	b.sees(".tiles", "Tasks done7")
	b.until(`!document.body.innerText.includes("genomics")`)
	b.inspect("usage")

	s.signIn(b, s.token, "/accounts")
	b.sees("#account-imaging", "7.0 kB")
	b.click("#account-genomics [value=suspend]")
	b.sees("#account-genomics", "suspended")
	b.inspect("accounts")
	b.click("#account-genomics [value=resume]")
	b.sees("#account-genomics", "Suspend")
}

func TestAListingIsRefreshedFromItsPage(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := filepath.Join(t.TempDir(), "later")
	s.addDataset("survey", files)
	s.signIn(b, s.token, "/")
	b.sees(".alarm", "Dataset survey cannot be listed")
	b.click(".alarm a")
	testbed.WriteFile(t, filepath.Join(files, "a"), []byte("a"), 0o644)
	b.click("#refresh button")
	b.sees(".tiles", "1 files listed")
	b.open(s.url)
	b.sees(".verdict", "Idle")
}
