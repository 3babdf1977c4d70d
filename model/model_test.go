package model

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestSizesAreReadExactlyOrRefused(t *testing.T) {
	for text, want := range map[string]Bytes{
		"1500000": 1500000, "0.1GB": 1e8, "1.5T": 15e11, "10 gib": 10 << 30, "2GiB": 2 << 30,
		"4.35MB": 4350000, "0": 0, ".5k": 500, "9007199254740993": 9007199254740993,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "10X", "-1GB", "1,5GB", "GB", "1e9", "0.5", "99EB", "1.2.3", "inf"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d, want an error", text, got)
		}
	}
}

func TestURLsShowNoSecrets(t *testing.T) {
	for raw, want := range map[URL]string{
		"ftp://ann:s3cr@t@host/a":                   "ftp://ann@host/a",
		"https://host:8443/a@b?id=7":                "https://host:8443/a@b?id=7",
		"https://host/a?X-Amz-Signature=s3cr&id=7":  "https://host/a?X-Amz-Signature=REDACTED&id=7",
		"https://host/a?id=7&access_token=s3cr&b=1": "https://host/a?id=7&access_token=REDACTED&b=1",
	} {
		encoded, _ := json.Marshal(raw)
		if got := fmt.Sprint(raw); got != want || strings.Contains(string(encoded), "s3cr") {
			t.Errorf("%s prints as %s and marshals as %s, want %s", string(raw), got, encoded, want)
		}
	}
	if _, err := URL("ftp://ann:s3cr/et@host/").Parse(); err == nil || strings.Contains(err.Error(), "s3cr") {
		t.Errorf("a malformed password gave %v", err)
	}
}

func TestPinnedLimitsWin(t *testing.T) {
	tuned := Limits{10, 20}
	for pinned, want := range map[Limits]Limits{
		{}: tuned, {Lower: 30}: {30, 30}, {Upper: 5}: {5, 5}, {Upper: 50}: {10, 50}, {1, 2}: {1, 2},
	} {
		if got := tuned.Under(pinned); got != want {
			t.Errorf("pinning %+v gave %+v, want %+v", pinned, got, want)
		}
	}
}
