package sluice_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing/fstest"

	"github.com/sluice/sluice"
)

// archive stands in for a remote server with three files.
func archive() *httptest.Server {
	return httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"a.txt": {Data: []byte("one\n")},
		"b.txt": {Data: []byte("two\n")},
		"c.txt": {Data: []byte("three\n")},
	}))
}

// temporarySite opens a site with a budget of 10 MB, in a folder that the returned function removes.
func temporarySite(options sluice.Options) (site *sluice.Site, remove func()) {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Fatal(err)
	}
	options.Dir = dir
	options.Budget = 10e6
	site, err = sluice.Open(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	return site, func() {
		site.Close()
		os.RemoveAll(dir)
	}
}

// A loop over a remote dataset sees each file on the local disk, while the next ones are on their way.
func ExampleSite_Files() {
	server := archive()
	defer server.Close()
	site, remove := temporarySite(sluice.Options{})
	defer remove()

	request := sluice.Request{Dataset: sluice.Dataset{Sources: []string{server.URL + "/*.txt"}}}
	for task, err := range site.Files(context.Background(), request) {
		if err != nil {
			fmt.Println(err)
			return
		}
		content, _ := os.ReadFile(task.Path())
		fmt.Printf("%s: %s", task.Files[0].Name(), content)
	}
	// Unordered output:
	// a.txt: one
	// b.txt: two
	// c.txt: three
}

// A function can work on several files at once.
func ExampleSite_Each() {
	server := archive()
	defer server.Close()
	site, remove := temporarySite(sluice.Options{Slots: 3})
	defer remove()

	var total atomic.Int64
	request := sluice.Request{Dataset: sluice.Dataset{Sources: []string{server.URL + "/"}}}
	status, err := site.Each(context.Background(), request, func(_ context.Context, task sluice.Task) error {
		content, err := os.ReadFile(task.Path())
		total.Add(int64(len(content)))
		return err
	})
	fmt.Println(status.Tasks.Done, "files,", total.Load(), "bytes, error:", err)
	// Output: 3 files, 14 bytes, error: <nil>
}

// A command runs on each file, as under `sluice run`.
func ExampleSite_Run() {
	server := archive()
	defer server.Close()
	site, remove := temporarySite(sluice.Options{Stdout: os.Stdout})
	defer remove()

	_, err := site.Run(context.Background(), sluice.Request{
		Dataset: sluice.Dataset{Sources: []string{server.URL + "/"}},
		Job:     sluice.Job{Shell: "tr a-z A-Z < {}"},
	})
	if err != nil {
		fmt.Println(err)
	}
	// Unordered output:
	// ONE
	// TWO
	// THREE
}

// A dry run lists the sources, and says what a request would do.
func ExampleDryRun() {
	server := archive()
	defer server.Close()

	plan, err := sluice.DryRun(context.Background(), sluice.Options{Budget: 10e6}, sluice.Request{
		Dataset: sluice.Dataset{Sources: []string{server.URL + "/"}},
		Job:     sluice.Job{Command: []string{"wc", "-l", "{}"}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(plan.Tasks.Left(), "tasks, such as:", plan.Commands[0])
	// Output: 3 tasks, such as: wc -l a.txt
}
