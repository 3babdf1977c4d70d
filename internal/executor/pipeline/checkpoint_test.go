package pipeline

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// storedCheckpoint is format 1, which every later release must open.
const storedCheckpoint = `{"format":1,"application":"sha256:aa","result_size":6,"done":"Bg==","read":20,"versions":7,
	"states":{"total":"NDI="},"usage":{"total":{"bytes":20,"weighted":[10]}}}`

func TestAResultIsCutBackToItsCheckpoint(t *testing.T) {
	for _, tc := range []struct {
		name, file, result string
		application        model.Digest
		resumes            bool
	}{
		{"after a crash", spoolName, "first\nsecond, in pa", "sha256:aa", true},
		{"after a whole run", resultName, "first\nlast\n", "sha256:aa", true},
		{"another application", spoolName, "first\n", "sha256:bb", false},
		{"a result that has lost its end", spoolName, "fir", "sha256:aa", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, text := range map[string]string{checkpointName: storedCheckpoint, tc.file: tc.result} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			f, from, err := openFolder(dir, codeVersion{Application: tc.application, LocalCode: "1"})
			if err != nil {
				t.Fatal(err)
			}
			defer f.close()
			var result strings.Builder
			if _, err := f.spool.WriteString("next\n"); err != nil || f.copyResult(&result) != nil {
				t.Fatal(err)
			}
			resumed := from.Done.Has(1) && from.Done.Has(2) && !from.Done.Has(3) && string(from.States["total"]) == "42"
			if want := map[bool]string{true: "first\nnext\n", false: "next\n"}[tc.resumes]; resumed != tc.resumes ||
				result.String() != want {
				t.Errorf("resumed from %+v with the result %q; want %v and %q", from, &result, tc.resumes, want)
			}
		})
	}
}

func TestAChangeToLocalCodeDiscardsTheCheckpoint(t *testing.T) {
	dir, workDir := t.TempDir(), t.TempDir()
	resumes := func() bool {
		local := localCodeVersion([]string{"python3", "-u", "stage.py"}, workDir)
		f, from, err := openFolder(dir, codeVersion{Application: "sha256:aa", LocalCode: local})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(f.save(launch.Checkpoint{Read: 1}), f.close()); err != nil {
			t.Fatal(err)
		}
		return from.Read == 1
	}
	testbed.WriteFile(t, filepath.Join(workDir, "stage.py"), []byte("old"), 0o600)
	if resumes() || !resumes() {
		t.Error("the second run should resume from the first")
	}
	testbed.WriteFile(t, filepath.Join(workDir, "stage.py"), []byte("newer"), 0o600)
	if resumes() {
		t.Error("it resumed with other code")
	}
}

func TestADamagedCheckpointIsKeptAndNamed(t *testing.T) {
	dir := t.TempDir()
	f, _, err := openFolder(dir, codeVersion{})
	if err != nil || f.save(launch.Checkpoint{}) != nil || f.close() != nil ||
		os.Truncate(f.path(checkpointName), 5) != nil {
		t.Fatal("cannot set up: ", err)
	}
	if _, _, err := openFolder(dir, codeVersion{}); err == nil ||
		!strings.Contains(err.Error(), "checkpoint.json is damaged") {
		t.Errorf("error = %v", err)
	}
	if _, err := os.Stat(f.path(checkpointName)); err != nil {
		t.Error(err)
	}
}

func TestFilesWithNoSizeAreTakenToBeLikeThoseStaged(t *testing.T) {
	c, path := &sizeEstimator{listed: 1000, unsized: 10}, filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, make([]byte, 30), 0o600); err != nil {
		t.Fatal(err)
	}
	c.staged(model.File{Size: model.UnknownSize}, path)
	if got := c.total(); got != 1300 {
		t.Errorf("size = %d, want 1300", got)
	}
}
