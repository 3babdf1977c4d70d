package lists

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// maxMetalinkMirrors keeps the best of the hundreds that a mirror network may list.
const maxMetalinkMirrors = 20

// A metalinkFile is a <file> of Metalink 4 (RFC 5854), or of Metalink 3, which nests its parts more deeply.
type metalinkFile struct {
	Name     string         `xml:"name,attr"`
	Size     string         `xml:"size"`
	Hashes   []metalinkHash `xml:"hash"`
	URLs     []metalinkURL  `xml:"url"`
	V3Hashes []metalinkHash `xml:"verification>hash"`
	V3URLs   []metalinkURL  `xml:"resources>url"`
}

type metalinkHash struct {
	Type string `xml:"type,attr"`
	Sum  string `xml:",chardata"`
}

type metalinkURL struct {
	URL string `xml:",chardata"`
	// The lowest Priority comes first, and the highest V3Preference.
	Priority     int    `xml:"priority,attr"`
	V3Preference int    `xml:"preference,attr"`
	V3Type       string `xml:"type,attr"`
}

// startMetalink reads up to the root element of a list that begins with markup, and refuses any but Metalink's.
func (r *Reader) startMetalink(first line) error {
	stream := &lineStream{next: r.lines.next}
	decoder := xml.NewDecoder(stream)
	// The lines have been decoded already, whatever the declaration says.
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
	root, err := nextElement(decoder)
	if stream.err != nil {
		return stream.err
	}
	if err != nil || root.Name.Local != "metalink" {
		return first.errorf("this is a web page or XML, not a list: check the address, and whether it needs a login")
	}
	r.Format = Metalink
	r.next = func() (Row, error) {
		row, err := nextMetalinkRow(decoder)
		switch {
		case stream.err != nil:
			return Row{}, stream.err
		case errors.Is(err, io.EOF):
			return Row{}, ErrEnd
		case err != nil:
			return Row{}, model.Invalidf("it is cut short or damaged (%w): fetch it again", err)
		}
		return row, nil
	}
	return nil
}

func nextElement(decoder *xml.Decoder) (xml.StartElement, error) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return xml.StartElement{}, err
		}
		if element, ok := token.(xml.StartElement); ok {
			return element, nil
		}
	}
}

func nextMetalinkRow(decoder *xml.Decoder) (Row, error) {
	for {
		element, err := nextElement(decoder)
		if err != nil {
			return Row{}, err
		}
		if element.Name.Local != "file" {
			continue
		}
		number, _ := decoder.InputPos()
		var file metalinkFile
		if err := decoder.DecodeElement(&file, &element); err != nil {
			return Row{}, err
		}
		return file.row(line{number: number}), nil
	}
}

func (m metalinkFile) row(l line) Row {
	f := fileAt(m.locations()...)
	if f.Locations == nil {
		return rejectf(l, "%s has no URL that Sluice can fetch: add one, or remove the file", Quote(m.Name))
	}
	f.Path = m.Name
	if err := describeSize(&f, trim(m.Size)); err != nil {
		return rejectf(l, "the size of %s is not a number of bytes: correct it", Quote(m.Name))
	}
	for _, algorithm := range slices.Backward(algorithms) { // a stronger digest replaces a weaker one
		for _, hash := range slices.Concat(m.Hashes, m.V3Hashes) {
			if normalName(hash.Type) != string(algorithm) {
				continue
			}
			if err := digestDescriber(algorithm)(&f, trim(hash.Sum)); err != nil {
				return rejectf(l, "%v", err)
			}
		}
	}
	return rowOf(l, f)
}

// locations returns the file's URLs, the best first.
func (m metalinkFile) locations() []string {
	const lowestPriority = 999_999 // which the RFC gives to a URL that has none
	urls := slices.Concat(m.URLs, m.V3URLs)
	slices.SortStableFunc(urls, func(a, b metalinkURL) int {
		return cmp.Or(
			cmp.Compare(cmp.Or(a.Priority, lowestPriority), cmp.Or(b.Priority, lowestPriority)),
			cmp.Compare(b.V3Preference, a.V3Preference))
	})
	var locations []string
	for _, u := range urls {
		location := trim(u.URL)
		scheme, _, _ := strings.Cut(location, "://")
		// A torrent's URL leads to a description of the file, and not to the file.
		usable := IsURL(location) && scheme != "rsync" && scheme != "ed2k" && u.V3Type != "bittorrent"
		if usable && len(locations) < maxMetalinkMirrors {
			locations = append(locations, location)
		}
	}
	return locations
}
