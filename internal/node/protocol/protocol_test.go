package protocol

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

func resultWithUploads(token string, uploads int) Result {
	upload := model.OutputFile{Path: "{out}/" + strings.Repeat("n", 1000)}
	execution := &model.Execution{Outputs: make([]model.OutputFile, uploads)}
	for i := range execution.Outputs {
		execution.Outputs[i] = upload
	}
	return Result{Token: token, Verdict: Succeeded, Command: strings.Repeat("c", 1<<20), Execution: execution}
}

func TestEveryResultGoesInOrderInAReportThatTheSiteTakes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	results := make([]Result, 12)
	for i := range results {
		results[i] = resultWithUploads(fmt.Sprint(i), random.IntN(2000)).Fit()
	}
	sent := 0
	for len(results) > 0 {
		var report Report
		report.Results, results = SplitResults(results)
		text, err := json.Marshal(report)
		if err != nil || len(text) > MaxReport || len(report.Results) == 0 {
			t.Fatalf("a report of %d results takes %d bytes, %v", len(report.Results), len(text), err)
		}
		for _, result := range report.Results {
			if result.Token != fmt.Sprint(sent) || result.Verdict != Succeeded {
				t.Fatalf("result %d has the token %s, and has %s", sent, result.Token, result.Verdict)
			}
			sent++
		}
	}
	if sent != 12 {
		t.Errorf("%d results were sent", sent)
	}
}

func TestAResultThatNoReportHasRoomForFailsItsTask(t *testing.T) {
	result := resultWithUploads("a", MaxReport/1000).Fit()
	if result.Verdict != Failed || result.size() > maxResults {
		t.Errorf("it has %s, and takes %d bytes", result.Verdict, result.size())
	}
}

func FuzzAnArchiveStaysInItsFolder(f *testing.F) {
	for _, header := range []tar.Header{
		{Name: "a/b", Typeflag: tar.TypeReg, Mode: 0o4755},
		{Name: "a/", Typeflag: tar.TypeDir},
		{Name: "a/../../b", Typeflag: tar.TypeReg},
		{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."},
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		if err := writer.WriteHeader(&header); err != nil {
			f.Fatal(err)
		}
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		dir := t.TempDir()
		// Most archives are refused, which is as good as extracting them safely.
		_ = ReadArchive(bytes.NewReader(archive), func(header *tar.Header, content io.Reader) error {
			to := filepath.Join(dir, header.Name)
			if to != dir && !strings.HasPrefix(to, dir+"/") {
				t.Fatalf("%q would be extracted to %s", header.Name, to)
			}
			// A sparse entry can stand for any number of bytes.
			if err := Extract(header, io.LimitReader(content, 1<<20), to); err != nil {
				return err
			}
			if info, err := os.Lstat(to); err != nil || info.Mode()&^(fs.ModeDir|fs.ModePerm) != 0 {
				t.Errorf("%q is not a plain file or folder: %v, %v", header.Name, info, err)
			}
			return nil
		})
	})
}
