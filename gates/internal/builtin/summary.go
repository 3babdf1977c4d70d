package builtin

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice/sluice/gates"
)

// A summary is the most frequent values of one sub-stream so far. It travels
// as one record, and replaces all earlier ones from the same source.
type summary struct {
	source int64
	// missed is what to add to each count for the occurrences that sampling missed.
	missed int64
	// cutoff is the highest count of any value that was left out.
	cutoff  int64
	entries gates.Batch // each is a count, as a varint, and then the value
}

// summarize keeps the size most frequent values, or as many as fit in a record.
func summarize(counts *countTable, size int) summary {
	var s summary
	var minCount int64 // the lowest count that is kept
	var ties int       // how many values with that count are kept
	if size < counts.size {
		minCount, ties = nthCount(counts, size)
	}
	for value, count := range counts.all() {
		if count == minCount {
			ties--
		}
		if count < minCount || count == minCount && ties < 0 {
			s.cutoff = max(s.cutoff, count)
			continue
		}
		s.add(value, count)
	}
	if len(s.entries.Bytes()) > gates.MaxRecord && s.entries.Len() > 1 {
		return summarize(counts, s.entries.Len()/2)
	}
	return s
}

func (s *summary) add(value []byte, count int64) {
	var buffer [64]byte
	s.entries.Append(append(binary.AppendUvarint(buffer[:0], uint64(count)), value...))
}

// nthCount returns the nth highest count, and how many of the n highest equal it.
func nthCount(counts *countTable, n int) (nth int64, ties int) {
	all := make([]int64, 0, counts.size)
	for _, s := range counts.slots {
		if s.count > 0 {
			all = append(all, s.count)
		}
	}
	slices.Sort(all)
	highest := all[len(all)-n:]
	ties, _ = slices.BinarySearch(highest, highest[0]+1)
	return highest[0], ties
}

func (s *summary) encode() []byte {
	var record []byte
	for _, n := range []int64{s.source, s.missed, s.cutoff} {
		record = binary.AppendUvarint(record, uint64(n))
	}
	return append(record, s.entries.Bytes()...)
}

var errNotSummary = errors.New(`a record is not a summary: its input must be a "count" stage`)

// decodeSummary shares the record's memory.
func decodeSummary(record []byte) (s summary, err error) {
	for _, field := range []*int64{&s.source, &s.missed, &s.cutoff} {
		n, width := binary.Uvarint(record)
		if width <= 0 {
			return s, errNotSummary
		}
		*field, record = int64(n), record[width:]
	}
	if s.entries, err = gates.ParseBatch(record); err != nil {
		return s, errNotSummary
	}
	for entry := range s.entries.Records() {
		if count, width := binary.Uvarint(entry); width <= 0 || int64(count) <= 0 {
			return s, errNotSummary
		}
	}
	return s, nil
}

// addTo counts each value in the summary, with some more occurrences.
func (s *summary) addTo(counts *countTable, more int64) {
	for entry := range s.entries.Records() {
		count, width := binary.Uvarint(entry)
		counts.add(entry[width:], int64(count)+more)
	}
}
