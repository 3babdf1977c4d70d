package textfile

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLinesComeBackWhateverEndsThemUpToTheLimit(t *testing.T) {
	const longest = 5
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text string
		var want []string
		for range random.IntN(8) {
			want = append(want, strings.Repeat("x", 1+random.IntN(longest+1)))
			text += want[len(want)-1] + []string{"\n", "\r\n", "\r"}[random.IntN(3)]
		}
		if seed%2 == 0 {
			text = strings.TrimRight(text, "\r\n")
		}
		tooLong := slices.IndexFunc(want, func(line string) bool { return len(line) > longest })
		if tooLong >= 0 {
			want = want[:tooLong]
		}
		var got []string
		lines := Lines(iotest.OneByteReader(strings.NewReader(text)), longest)
		for lines.Scan() {
			got = append(got, lines.Text())
		}
		if !slices.Equal(got, want) || errors.Is(lines.Err(), bufio.ErrTooLong) != (tooLong >= 0) {
			t.Fatalf("%q gave %q and %v", text, got, lines.Err())
		}
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text")
	for _, saved := range []string{"é\n\n", "\ufeffé\r\n\r\n", "é\r\r", "\xff\xfe\xe9\x00\r\x00\n\x00\n\x00", "\xfe\xff\x00\xe9\x00\n\x00\n"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if text, err := Read(path); text != "é\n\n" || err != nil {
			t.Errorf("%q reads as %q, %v", saved, text, err)
		}
	}
}
