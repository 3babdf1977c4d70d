package model

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A FailureGroup is the tasks of a job that failed in the same way.
type FailureGroup struct {
	// Cause is what CauseGroup gives for each of them.
	Cause string `json:"cause"`
	Tasks int64  `json:"tasks"`
	// First is the lowest of their numbers.
	First int64 `json:"first"`
	// Retryable is false if they were all rejected while they were planned, so that no retry would run them.
	Retryable bool `json:"retryable"`
}

// A FailureFilter picks out some of a job's failed tasks. The zero value picks all.
type FailureFilter struct {
	// Cause is that of a FailureGroup.
	Cause string `json:"cause,omitempty"`
	// Task is a task's number.
	Task int64 `json:"task,omitempty"`
}

const (
	maskedWord = "…"
	// maxCauseGroup is the most characters that a group's cause has.
	maxCauseGroup = 200
)

var (
	terminalCode = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	quotedText   = regexp.MustCompile(`"[^"]*"`)
	// replyCode matches a failure in HTTP or FTP.
	replyCode = regexp.MustCompile(`^[45]\d\d$`)
)

// StripTerminalCodes removes the codes that colour a terminal or move its cursor.
func StripTerminalCodes(log string) string { return terminalCode.ReplaceAllString(log, "") }

// CauseGroup describes a failure without what is particular to the task: its files' names, paths, quoted text and most numbers.
// It adds the last line of the log, because an exit status alone seldom tells two causes apart.
func CauseGroup(cause string, log []byte, files []File) string {
	log = bytes.TrimSpace(log)
	lastLine := StripTerminalCodes(string(log[bytes.LastIndexAny(log, "\r\n")+1:]))
	text := cause
	if !strings.Contains(cause, lastLine) {
		text += ": " + lastLine
	}
	var stems []string
	for _, f := range files {
		name := f.Name()
		if strings.Contains(name, " ") {
			text = strings.ReplaceAll(text, name, maskedWord)
		}
		stems = append(stems, stemOf(name))
	}

	var words []string
	previous := ""
	for word := range strings.FieldsSeq(quotedText.ReplaceAllString(text, maskedWord)) {
		core := strings.Trim(word, `:;,.'()[]`)
		isCode := previous == "status" || previous == "signal" || replyCode.MatchString(core)
		isParticular := strings.ContainsAny(core, "/0123456789") || core != "" && slices.Contains(stems, stemOf(core))
		if isParticular && !isCode {
			word = strings.Replace(word, core, maskedWord, 1)
		}
		words = append(words, word)
		previous = core
	}
	// A row of numbers may be longer in one task than in another.
	return fmt.Sprintf("%.*s", maxCauseGroup, strings.ToValidUTF8(strings.Join(slices.Compact(words), " "), "?"))
}

func stemOf(name string) string {
	stem, _, _ := strings.Cut(name, ".")
	return stem
}
