package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// list returns the entries that an archive has before any error.
func list(packed []byte) (entries []Entry, skipped int, err error) {
	if BeginsZip(packed) {
		index, err := ReadZipIndex(bytes.NewReader(packed), model.Bytes(len(packed)))
		return index.Entries, index.Skipped, err
	}
	r := NewTarReader(bytes.NewReader(packed), 0, nil)
	for {
		entry, hasContent, err := r.Next()
		if err == nil && hasContent {
			_, err = r.ReadAll(&entry)
		}
		if errors.Is(err, io.EOF) {
			return entries, r.Skipped, nil
		}
		if err != nil {
			return entries, r.Skipped, err
		}
		entries = append(entries, entry)
	}
}

// extract reads a member from its own range, as a fetch does.
func extract(packed []byte, e Entry) (string, error) {
	if e.Problem != "" {
		return "", errors.New(e.Problem)
	}
	var content strings.Builder
	span := packed[e.Member.Start:min(int(e.Member.End), len(packed))]
	err := Extract(&content, bytes.NewReader(span), model.File{Size: e.Size, Digest: e.Digest, Member: &e.Member}, make([]byte, 4096))
	return content.String(), err
}

func checkContents(t *testing.T, packed []byte, want map[string]string, wantSkipped int) {
	t.Helper()
	entries, skipped, err := list(packed)
	if err != nil || skipped != wantSkipped {
		t.Fatalf("%d were skipped, want %d: %v", skipped, wantSkipped, err)
	}
	got := map[string]string{}
	for _, e := range entries {
		if got[e.Name], err = extract(packed, e); err != nil {
			t.Errorf("%s: %v", e.Name, err)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %.40q, want %.40q", got, want)
	}
}

func TestArchivesThatRealProgramsWrite(t *testing.T) {
	long := "d/" + strings.Repeat("long", 40) + " é.txt"
	text := strings.Repeat("some text\n", 1000)
	sparse := strings.Repeat("\x00", 1<<20) + "end"
	want := map[string]string{"d/a.txt": text, "d/hard": text, "d/empty": "", "d/sparse": sparse, long: "x"}
	const pythonZip = `python3 -c "import zipfile,glob,os
with zipfile.ZipFile('out.zip','w',%d) as z: [z.write(f) for f in glob.glob('d/*') if not os.path.islink(f)]" && cat out.zip`
	for script, skipped := range map[string]int{
		"tar -c --format=gnu --sparse d":                       1,
		"tar -c --format=pax --sparse --pax-option=a=b ./d":    1,
		"tar -c d/a.txt d/hard d/out; tar -c d/[esl]*; echo x": 1,
		"zip -qry out.zip d && cat out.zip":                    1,
		"zip -qry0 -fz out.zip d && cat out.zip":               1,
		"zip -qr - d -x d/out | cat":                           0,
		fmt.Sprintf(pythonZip, 12):                             0,
		fmt.Sprintf(pythonZip, 14):                             0,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			testbed.Program(t, strings.Fields(script)[0])
			dir := t.TempDir()
			for _, name := range []string{"d/a.txt", "d/empty", long} {
				testbed.WriteFile(t, filepath.Join(dir, name), []byte(want[name]), 0o644)
			}
			const prepare = "ln d/a.txt d/hard; ln -s /etc/passwd d/out; truncate -s 1M d/sparse; printf end >>d/sparse; "
			cmd := exec.Command("sh", "-ec", prepare+script)
			cmd.Dir, cmd.Stderr = dir, os.Stderr
			packed, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			checkContents(t, packed, want, skipped)
		})
	}
}

func TestNamesStayInsideAndApart(t *testing.T) {
	var members []testbed.Member
	for _, name := range []string{"../../up", "/etc/root", "a/../../b", "twice.txt", "./twice.txt", "__MACOSX/._b", "..", "d/.DS_Store"} {
		members = append(members, testbed.Member{Name: name, Content: []byte(name)})
	}
	want := map[string]string{
		"up": "../../up", "etc/root": "/etc/root", "b": "a/../../b", "twice.txt": "twice.txt", "twice~2.txt": "./twice.txt",
	}
	checkContents(t, testbed.Pack(t, "a.tar", members...), want, 0)

	members = append(members, testbed.Member{Name: "..\\Windows\\caf\x82"})
	want["Windows/café"] = ""
	checkContents(t, testbed.Pack(t, "a.zip", members...), want, 0)
}

func TestATarCutAnywhereGivesItsWholeMembersAndThenFails(t *testing.T) {
	var members []testbed.Member
	for i, size := range []int{700, 0, 512, 1} {
		members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: bytes.Repeat([]byte("x"), size)})
	}
	packed := testbed.Pack(t, "a.tar", members...)
	all, _, _ := list(packed)
	for cut := range len(packed) - blockSize {
		whole := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return int(e.Member.End) > cut })
		if entries, _, err := list(packed[:cut]); err == nil || !slices.Equal(entries, whole) {
			t.Fatalf("a cut at byte %d gave %d members, want %d and an error: %v", cut, len(entries), len(whole), err)
		}
	}
}

func TestAHoleInATarIsNotTakenForItsEnd(t *testing.T) {
	var members []testbed.Member
	for i := range 4 {
		members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: bytes.Repeat([]byte("x"), 4*blockSize)})
	}
	packed := testbed.Pack(t, "a.tar", members...)
	all, _, _ := list(packed)
	clear(packed[all[1].Member.Start:][:3*blockSize])
	if entries, _, err := list(packed); err == nil || len(entries) != 1 {
		t.Errorf("got %d members and %v, want one and an error", len(entries), err)
	}
}

func TestASparseMemberHasALimit(t *testing.T) {
	for size, refused := range map[int64]bool{maxHoles: false, maxHoles + 1: true} {
		cmd := exec.Command("sh", "-ec", fmt.Sprintf("truncate -s %d holes; %s -c --sparse holes", size, testbed.Program(t, "tar")))
		cmd.Dir = t.TempDir()
		packed, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := NewTarReader(bytes.NewReader(packed), 0, nil).Next(); (err != nil) != refused {
			t.Errorf("a member of %d bytes: %v", size, err)
		}
	}
}

func TestDamageToAZipNeverGivesWrongBytes(t *testing.T) {
	contents := []string{strings.Repeat("abc", 100), "short", strings.Repeat("xy", 300)}
	var members []testbed.Member
	for i, content := range contents {
		members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: []byte(content)})
	}
	packed := testbed.Pack(t, "a.zip", members...)
	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range 3000 {
		damaged := slices.Clone(packed)
		damaged[4+random.IntN(len(packed)-4)] ^= 1 << random.IntN(8)
		entries, _, _ := list(damaged)
		for _, e := range entries {
			content, err := extract(damaged, e)
			if err != nil {
				refused++
			} else if !slices.Contains(contents, content) {
				t.Fatalf("%s was unpacked as %q", e.Name, content)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestAZipMemberThatCannotBeUnpackedSaysWhy(t *testing.T) {
	content := []byte("0123456789")
	for want, header := range map[string]zip.FileHeader{
		"more than the 4 bytes": {UncompressedSize64: 4, CRC32: crc32.ChecksumIEEE(content[:4])},
		"its checksum is":       {UncompressedSize64: 10, CRC32: 1},
		"encrypted":             {UncompressedSize64: 10, Flags: encryptedFlag},
		"method 9":              {UncompressedSize64: 10, Method: 9},
	} {
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		header.Name, header.CompressedSize64 = "m", 10
		raw, _ := w.CreateRaw(&header)
		_, _ = raw.Write(content)
		_ = w.Close()
		entries, _, _ := list(packed.Bytes())
		written, err := extract(packed.Bytes(), entries[0])
		if err == nil || !strings.Contains(err.Error(), want) || len(written) > int(header.UncompressedSize64) {
			t.Errorf("wrote %q and ended in %v, want %q", written, err, want)
		}
	}
}

func TestAMemberOfAnotherTarIsNotTakenForTheListedOne(t *testing.T) {
	entries, _, _ := list(testbed.Pack(t, "a.tar", testbed.Member{Name: "a", Content: []byte("1")}))
	entries[0].Digest = "" // A large member has none.
	other := testbed.Pack(t, "a.tar", testbed.Member{Name: "b", Content: []byte("2")})
	if content, err := extract(other, entries[0]); !errors.Is(err, ErrMoved) {
		t.Errorf("got %q, %v", content, err)
	}
}
