package model

import (
	"cmp"
	"strings"
)

const (
	sentListPrefix = "sent:"
	// SentDigestLength is how many hexadecimal digits of its SHA-256 name a list that was sent.
	SentDigestLength = 32
)

// A SentList is a list that a client has sent to a daemon. A dataset names it in place of a URL.
type SentList struct {
	Digest string
	// Path is absolute. Messages call the list by it, and relative paths in the list are looked for beside it.
	Path string
}

// ParseSentList reads "sent:DIGEST/PATH", in which the path may be left out.
func ParseSentList(location string) (list SentList, isSent bool) {
	rest, isSent := strings.CutPrefix(location, sentListPrefix)
	digest, path, _ := strings.Cut(rest, "/")
	return SentList{Digest: digest, Path: "/" + cmp.Or(path, "list")}, isSent
}

func (l SentList) String() string { return sentListPrefix + l.Digest + l.Path }
