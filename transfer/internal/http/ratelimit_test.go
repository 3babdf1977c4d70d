package http

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// serverNow is 1,000,000,000 seconds after 1970.
const serverNow = "Sun, 09 Sep 2001 01:46:40 GMT"

func TestRetryAfterUsesTheServersClock(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "Sun, 09 Sep 2001 01:47:40 GMT": time.Minute,
		"-1": 0, "soon": 0, "NaN": 0, "1e300": 0,
	} {
		if got := retryAfter(http.Header{"Date": {serverNow}, "Retry-After": {value}}); got != want {
			t.Errorf("%q gave %v", value, got)
		}
	}
}

func TestPublishedRateLimits(t *testing.T) {
	want := remote.RateLimit{Remaining: 4, Reset: 30 * time.Second}
	for _, lines := range [][]string{
		{"X-RateLimit-Remaining: 4", "X-RateLimit-Reset: 1000000030"},
		{"X-RateLimit-Remaining: 4.0", "X-RateLimit-Reset: 1000000030000"},
		{"X-Rate-Limit-Remaining: 4", "X-Rate-Limit-Reset: 2001-09-09T01:47:10Z"},
		{"RateLimit-Remaining: 4", "RateLimit-Reset: 30"},
		{"RateLimit: limit=100, remaining=4, reset=30"},
		{`RateLimit: "day";r=900;t=4000, "minute";r=4;t=30`},
	} {
		header := http.Header{"Date": {serverNow}}
		setUserHeaders(header, lines)
		if got, published := rateLimitOf(header); got != want || !published {
			t.Errorf("%q gave %+v", lines, got)
		}
	}
}

func TestARateLimitIsReportedAndItsEndIsAwaited(t *testing.T) {
	s := testbed.Nginx(t, `add_header X-RateLimit-Remaining 0 always; add_header X-RateLimit-Reset 9 always; return 403;`)
	var reported remote.RateLimit
	ctx := remote.WithHooks(t.Context(), &remote.Hooks{RateLimit: func(limit remote.RateLimit) { reported = limit }})
	_, err := newClient(t, remote.Options{}).dial(s.URL).Open(ctx, remote.Request{URL: parse(t, s.URL+"f")})
	refusal, _ := errors.AsType[*remote.Error](err)
	if !remote.Is(err, remote.Busy) || refusal.RetryAfter != 9*time.Second || reported.Reset != 9*time.Second {
		t.Errorf("got %#v, and %+v was reported", err, reported)
	}
}

func TestARedirectUsedAsAThrottleMeansBusy(t *testing.T) {
	s := testbed.Nginx(t, `
		location = /circle.nc { return 302 /circle.nc; }
		location = /named.nc { return 302 /blocked.html; }
		location = /worded.nc { return 302 /notice; }
		location = /timed.nc { add_header Retry-After 5; return 302 /bitte-warten; }
		location = /itself.nc { add_header Retry-After 5; return 307 /itself.nc; }
		location = /notice { return 200 "<html><h1>Too many requests</h1>"; }
		location = /id { return 302 /blocked.nc; }
		location = /blocked.nc { return 200 data; }`)
	c := newClient(t, remote.Options{})
	c.isRefused(s.URL+"circle.nc", remote.Faulty, "circle")
	c.gets(s.URL+"id", "data")
	for name := range strings.FieldsSeq("named worded timed itself") {
		c.isRefused(s.URL+name+".nc", remote.Busy, "")
	}
	c.isRefused(rawServer(t, "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n"), remote.Busy, "")
}
