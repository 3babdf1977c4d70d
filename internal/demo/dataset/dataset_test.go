package dataset

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestBehavesAsAFileSystem(t *testing.T) {
	if err := fstest.TestFS(New(Spec{Files: 3, Size: 2 * blockSize, Spread: 0.5}), "f000000.dat", "f000002.dat"); err != nil {
		t.Error(err)
	}
}

func TestOnlyEqualSpecsGiveEqualBytes(t *testing.T) {
	read := func(seed uint64, name string) string {
		data, err := fs.ReadFile(New(Spec{Files: 2, Size: 2 * blockSize, Seed: seed}), name)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	first := read(1, "f000000.dat")
	if first != read(1, "f000000.dat") {
		t.Error("one spec gave two contents")
	}
	if first == read(2, "f000000.dat") || first == read(1, "f000001.dat") || first[:blockSize] == first[blockSize:] {
		t.Error("another seed, file or block gave the same content")
	}
}
