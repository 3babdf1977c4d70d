package http

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// retryAfter reads Retry-After, and returns zero if there is none.
func retryAfter(header http.Header) time.Duration {
	return parseWait(header.Get("Retry-After"), header)
}

// These read RateLimit in the form `"api";r=40;t=12`, and in the older `limit=100, remaining=40, reset=12`.
var (
	remainingField = regexp.MustCompile(`\b(?:r|remaining)=(\d+)`)
	resetField     = regexp.MustCompile(`\b(?:t|reset)=(\d+)`)
)

// rateLimitOf reads the limit that a server publishes with an answer. Of several, it returns the one with least left.
func rateLimitOf(header http.Header) (limit remote.RateLimit, published bool) {
	consider := func(remaining, reset string) {
		left, err := strconv.ParseFloat(strings.TrimSpace(remaining), 64)
		wait := parseWait(reset, header)
		if err == nil && 0 <= left && left < 1e9 && wait > 0 && (!published || int(left) < limit.Remaining) {
			limit = remote.RateLimit{Remaining: int(left), Reset: wait}
			published = true
		}
	}
	for _, names := range [][2]string{
		{"X-Ratelimit-Remaining", "X-Ratelimit-Reset"},
		{"X-Rate-Limit-Remaining", "X-Rate-Limit-Reset"},
		{"Ratelimit-Remaining", "Ratelimit-Reset"},
	} {
		if remaining := header[names[0]]; remaining != nil {
			consider(remaining[0], header.Get(names[1]))
		}
	}
	for _, field := range header["Ratelimit"] {
		resets := resetField.FindAllStringSubmatch(field, -1)
		for i, remaining := range remainingField.FindAllStringSubmatch(field, len(resets)) {
			consider(remaining[1], resets[i][1])
		}
	}
	return limit, published
}

// parseWait reads a number of seconds, or a moment: a date, or seconds or milliseconds since 1970.
func parseWait(text string, header http.Header) time.Duration {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0
	}
	var moment time.Time
	switch number, err := strconv.ParseFloat(text, 64); {
	case err != nil:
		if moment, err = http.ParseTime(text); err != nil {
			moment, _ = time.Parse(time.RFC3339, text)
		}
	case 0 <= number && number < 1e9:
		return time.Duration(number * float64(time.Second))
	case 1e9 <= number && number < 1e10:
		moment = time.UnixMilli(int64(number * 1000))
	case 1e12 <= number && number < 1e13:
		moment = time.UnixMilli(int64(number))
	}
	// The server's clock may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, moment.Sub(now))
}
