package http

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html/charset"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A THREDDS server describes each directory in a catalogue, catalog.xml, of which
// catalog.html is a view. The files themselves are under the path of a service.

var (
	errNoCatalog = errors.New("the server has no THREDDS catalogue here")
	threddsPath  = regexp.MustCompile(`/thredds/(?:catalog/|catalog\.|$)|/catalog/.*catalog\.(?:html|xml)/?$`)
	catalogName  = regexp.MustCompile(`\.(?:html|xml)/?$`)
)

// threddsCatalogOf returns the catalogue that u would stand for on a THREDDS server, or nil.
func threddsCatalogOf(u *url.URL) *url.URL {
	switch {
	case !threddsPath.MatchString(u.Path):
		return nil
	case catalogName.MatchString(u.Path):
		return u.ResolveReference(&url.URL{Path: catalogName.ReplaceAllString(u.Path, ".xml")})
	}
	return inDirectory(asDirectory(u), "catalog.xml")
}

// isThreddsCatalog says whether u stands for a catalogue, and so for a directory.
func (c *conn) isThreddsCatalog(ctx context.Context, u *url.URL) (bool, error) {
	location := threddsCatalogOf(u)
	if location == nil {
		return false, nil
	}
	if u.Query().Has("dataset") {
		return false, remote.Errorf(remote.Unusable,
			"this is the THREDDS page about one dataset: give the HTTPServer link that is on it, or the catalogue without ?dataset")
	}
	_, err := c.readCatalog(ctx, location)
	// Such a page is never data, even if its catalogue cannot be had.
	isCatalogPage := strings.Contains(u.Path, "/thredds/") && baseName(u) == "catalog.html"
	if errors.Is(err, errNoCatalog) && !isCatalogPage {
		return false, nil
	}
	return err == nil, err
}

// A threddsNode is the catalogue itself or a dataset in it. Datasets nest.
type threddsNode struct {
	XMLName  xml.Name
	Name     string           `xml:"name,attr"`
	Services []threddsService `xml:"service"`
	Datasets []threddsNode    `xml:"dataset"`
	Refs     []struct {
		Href string `xml:"href,attr"`
	} `xml:"catalogRef"`

	threddsAccess
	Access []threddsAccess `xml:"access"`
	// The service may also be named by an element, or by metadata that nested datasets inherit.
	ServiceElement  string   `xml:"serviceName"`
	MetadataService []string `xml:"metadata>serviceName"`

	Size *struct {
		Units string `xml:"units,attr"`
		Value string `xml:",chardata"`
	} `xml:"dataSize"`
	Dates []struct {
		Type  string `xml:"type,attr"`
		Value string `xml:",chardata"`
	} `xml:"date"`
}

type threddsAccess struct {
	Path    string `xml:"urlPath,attr"`
	Service string `xml:"serviceName,attr"`
}

type threddsService struct {
	Name   string           `xml:"name,attr"`
	Type   string           `xml:"serviceType,attr"`
	Base   string           `xml:"base,attr"`
	Suffix string           `xml:"suffix,attr"`
	Nested []threddsService `xml:"service"`
}

// A threddsCatalog turns one catalogue into entries.
type threddsCatalog struct {
	url     *url.URL
	root    threddsNode
	entries []remote.Entry
	urls    map[string]model.URL // by name
	// virtual names a dataset that is no file, such as an aggregation.
	virtual string
}

func (c *conn) readCatalog(ctx context.Context, u *url.URL) (*threddsCatalog, error) {
	response, err := c.do(ctx, request{method: http.MethodGet, url: u})
	if remote.Is(err, remote.Missing) {
		return nil, fmt.Errorf("%w: %w", errNoCatalog, err)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	catalog := &threddsCatalog{url: u, urls: map[string]model.URL{}}
	if remote.SameServer(response.Request.URL, u) {
		catalog.url = u.ResolveReference(&url.URL{Path: response.Request.URL.Path})
	}
	decoder := xml.NewDecoder(response.Body)
	decoder.CharsetReader = charset.NewReaderLabel
	err = decoder.Decode(&catalog.root)
	if catalog.root.XMLName.Local != "catalog" {
		return nil, &remote.Error{Kind: remote.Unusable, Err: errNoCatalog}
	}
	if err != nil {
		return nil, fmt.Errorf("read the THREDDS catalogue: %w", err)
	}
	return catalog, nil
}

func (c *conn) listThredds(ctx context.Context, u *url.URL, each func(remote.Entry) error) error {
	catalog, err := c.readCatalog(ctx, u)
	if err != nil {
		return err
	}
	if err := catalog.addNode(catalog.root, ""); err != nil {
		return err
	}
	if catalog.virtual != "" && len(catalog.entries) == 0 {
		return notDownloadable(catalog.virtual)
	}
	for _, entry := range catalog.entries {
		if err := each(entry); err != nil {
			return err
		}
	}
	return nil
}

func notDownloadable(dataset string) error {
	return remote.Errorf(remote.Unusable, "the catalogue offers no HTTPServer download of %q", dataset)
}

// addNode adds the files and catalogues in and below node. Service is the one that it inherits.
func (t *threddsCatalog) addNode(node threddsNode, service string) error {
	service = cmp.Or(node.Service, node.ServiceElement, cmp.Or(node.MetadataService...), service)
	if node.Path != "" || len(node.Access) > 0 {
		if err := t.addFile(node, service); err != nil {
			return err
		}
	}
	for _, dataset := range node.Datasets {
		if err := t.addNode(dataset, service); err != nil {
			return err
		}
	}
	for _, ref := range node.Refs {
		target := resolveLink(t.url, ref.Href, false)
		name := strings.TrimSuffix(baseName(target), ".xml")
		if name == "catalog" {
			name = path.Base(path.Dir(target.Path))
		}
		if err := t.add(remote.Entry{Name: name, Dir: true, Size: model.UnknownSize}, target); err != nil {
			return err
		}
	}
	return nil
}

func (t *threddsCatalog) addFile(node threddsNode, inherited string) error {
	for _, access := range append([]threddsAccess{node.threddsAccess}, node.Access...) {
		for _, service := range servicesNamed(t.root.Services, cmp.Or(access.Service, inherited)) {
			kind := strings.ToLower(service.Type)
			if kind == "resolver" {
				return nil // "latest.xml" is another name for one of the other files.
			}
			if access.Path != "" && slices.Contains([]string{"httpserver", "fileserver", "http"}, kind) {
				target := resolveLink(t.url, service.Base, false)
				target.Path += access.Path + service.Suffix
				target.RawPath = ""
				return t.add(node.fileEntry(baseName(target)), target)
			}
		}
	}
	if node.Size != nil {
		return notDownloadable(node.Name)
	}
	t.virtual = cmp.Or(node.Name, node.Path, "a dataset")
	return nil
}

// servicesNamed returns the plain services that a name stands for. The empty name stands for all.
func servicesNamed(services []threddsService, name string) (found []threddsService) {
	for _, service := range services {
		switch matches := name == "" || service.Name == name; {
		case !matches:
			found = append(found, servicesNamed(service.Nested, name)...)
		case len(service.Nested) > 0:
			found = append(found, servicesNamed(service.Nested, "")...)
		default:
			found = append(found, service)
		}
	}
	return found
}

func (n threddsNode) fileEntry(name string) remote.Entry {
	entry := remote.Entry{Name: name, Size: model.UnknownSize}
	if n.Size != nil && n.Size.Units == "bytes" { // In any other unit, it is rounded.
		entry.Size = parseSize(strings.TrimSuffix(strings.TrimSpace(n.Size.Value), ".0"))
	}
	for _, date := range n.Dates {
		if date.Type == "modified" {
			entry.ModTime, _ = time.Parse(time.RFC3339, strings.TrimSpace(date.Value))
		}
	}
	return entry
}

func (t *threddsCatalog) add(entry remote.Entry, target *url.URL) error {
	if !remote.SameServer(t.url, target) {
		return incomplete("the catalogue goes on at another server, " + target.Host)
	}
	target.User = t.url.User
	entry.URL = model.URL(target.String())
	earlier, repeated := t.urls[entry.Name]
	switch {
	case repeated && earlier == entry.URL:
		return nil
	case repeated || !remote.IsName(entry.Name):
		return incomplete(fmt.Sprintf("the name %q does not tell the catalogue's datasets apart", entry.Name))
	}
	t.urls[entry.Name] = entry.URL
	t.entries = append(t.entries, entry)
	return nil
}
