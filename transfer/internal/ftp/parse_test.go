package ftp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

var listedAt = time.Date(2031, time.January, 10, 12, 0, 0, 0, time.UTC)

// summary is a parser's result as the tables below write it.
func summary(entry remote.Entry, kind lineKind) string {
	switch {
	case kind == nameOnly:
		return fmt.Sprintf("ask about %q", entry.Name)
	case kind == filler:
		return "filler"
	case kind == unreadable:
		return "unreadable"
	case entry.Dir:
		return fmt.Sprintf("directory %q", entry.Name)
	}
	return fmt.Sprintf("%q %d %s", entry.Name, entry.Size, entry.ModTime.Format("2006-01-02 15:04:05.999"))
}

var listingLines = map[string]string{
	"-rw-r--r--    1 0        0            1234 Jan 09 04:48 a  b ":  `"a  b " 1234 2031-01-09 04:48:00`,
	"-rw-r--r--    1 0        0            1234 Dec 30 04:48  a":     `" a" 1234 2030-12-30 04:48:00`,
	"-r--r--r--+ 1 ftp anonymous 9876543210987 Mar  1  2019 big":     `"big" 9876543210987 2019-03-01 00:00:00`,
	"-rwxr-xr-x. 1 owner 7 Mar  1  2019 no group":                    `"no group" 7 2019-03-01 00:00:00`,
	"-rw-r--r-- 1 u Domain Users 010 Mar  1  2019 x 5 Jan 01 2020 y": `"x 5 Jan 01 2020 y" 10 2019-03-01 00:00:00`,
	"drwxr-sr-t 2 u g 4096 Mar  1  2019 sub":                         `directory "sub"`,
	"drwxr-xr-x 2 u g 4096 Mar  1  2019 ..":                          "filler",
	"lrwxrwxrwx 1 u g 6 Mar  1  2019 a -> b -> c -> d":               `ask about "a -> b"`,
	"lrwxrwxrwx 1 u g 4096 Mar  1  2019 latest -> ../2019":           `ask about "latest"`,
	"prw-r--r-- 1 u g 0 Mar  1  2019 pipe":                           "filler",
	"03-01-19  02:05PM                 1234 a b.txt":                 `"a b.txt" 1234 2019-03-01 14:05:00`,
	"03-01-2019  14:05       <DIR>          sub dir":                 `directory "sub dir"`,
	"total 12": "filler",
	"-rw-r--r-- 1 u g 5 Mar  1  2019 ../../etc/passwd":              "unreadable",
	"-rw-r--r-- 1 u g 5 1. März 2019 datei":                         "unreadable",
	"README.TXT;1   2  1-MAR-2019 14:05 [SYSTEM] (RWED,RWED,RE,RE)": "unreadable",
}

var factLines = map[string]string{
	"Type=file;Size=12;Modify=20190301140500.25;  a; b": `" a; b" 12 2019-03-01 14:05:00.25`,
	"type=file;modify=20190301140500; unsized":          `"unsized" -1 2019-03-01 14:05:00`,
	"type=dir;sizd=4096; sub":                           `directory "sub"`,
	"type=cdir; /pub/data":                              "filler",
	"type=OS.unix=slink:/elsewhere;size=10; link":       `ask about "link"`,
	"type=file;size=1; sub/../../x":                     "unreadable",
	"no facts":                                          "unreadable",
}

func TestLinesOfListings(t *testing.T) {
	for line, want := range listingLines {
		if got := summary(parseListing(line, listedAt)); got != want {
			t.Errorf("LIST %q\n got %s\nwant %s", line, got, want)
		}
	}
	for line, want := range factLines {
		if got := summary(parseFacts(line, listedAt)); got != want {
			t.Errorf("MLSD %q\n got %s\nwant %s", line, got, want)
		}
	}
}

// A time that changed from one listing to the next would have its file processed again.
func TestARecentTimeReadsTheSameForSixMonths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		modified := listedAt.Add(time.Duration(random.IntN(4*365*24*60)) * time.Minute)
		now := modified.Add(time.Duration(random.IntN(183*24)-14) * time.Hour) // the server's zone may be ahead
		if got := listedTime(modified.Format("Jan _2 15:04"), now); !got.Equal(modified) {
			t.Fatalf("at %v, %v reads as %v", now, modified, got)
		}
	}
}

func FuzzNoLineLeavesItsDirectory(f *testing.F) {
	for _, lines := range []map[string]string{listingLines, factLines} {
		for line := range lines {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, parse := range []func(string, time.Time) (remote.Entry, lineKind){parseListing, parseFacts, parseName} {
			entry, kind := parse(line, listedAt)
			if kind != described && kind != yearless && kind != nameOnly {
				continue
			}
			if name := entry.Name; name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\r\n\x00") ||
				!strings.Contains(line, name) || entry.Size < model.UnknownSize {
				t.Errorf("%q gave %+v", line, entry)
			}
		}
	})
}

func FuzzAListedNameComesBackExactly(f *testing.F) {
	f.Add(" 5 Jan 01 2020 a -> b ", "c -> d", uint32(7))
	f.Fuzz(func(t *testing.T, name, target string, size uint32) {
		if _, kind := child(remote.Entry{Name: name}, described); kind != described || target == "" {
			t.Skip()
		}
		file, _ := parseListing(fmt.Sprintf("-rw-r--r--    1 0        0        %8d Jan 09 04:48 %s", size, name), listedAt)
		link, _ := parseListing(fmt.Sprintf("lrwxrwxrwx    1 0        0        %8d Jan 09  2020 %s -> %s", len(target), name, target), listedAt)
		facts, _ := parseFacts(fmt.Sprintf("type=file;size=%d; %s", size, name), listedAt)
		if file.Name != name || link.Name != name || facts.Name != name || file.Size != model.Bytes(size) || facts.Size != file.Size {
			t.Errorf("%q of %d bytes came back as %+v, %+v and %+v", name, size, file, link, facts)
		}
	})
}
