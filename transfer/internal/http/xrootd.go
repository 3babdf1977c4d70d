package http

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

func isXRootD(header http.Header) bool {
	return strings.HasPrefix(strings.ToLower(header.Get("Server")), "xrootd")
}

// usesRawNames says whether the software in a Server header writes names in its
// listings, and reads them in Destination, without percent-encoding.
func usesRawNames(software string) bool {
	version, isXRootD := strings.CutPrefix(strings.ToLower(software), "xrootd/")
	version = strings.TrimPrefix(version, "v")
	return isXRootD && (strings.HasPrefix(version, "4.") || strings.HasPrefix(version, "5."))
}

// refusePartialListing stops a listing that a redirector hands to one of its data
// servers, which knows only of the files on its own disks. HTTP gives no way to find the others.
func refusePartialListing(response *http.Response, next *url.URL) error {
	asked := response.Request
	temporary := response.StatusCode != http.StatusMovedPermanently && response.StatusCode != http.StatusPermanentRedirect
	isRedirector := isXRootD(response.Header) || asked.Method == "PROPFIND" && temporary
	if !isRedirector || remote.SameServer(asked.URL, next) || remote.Address(asked.URL) == remote.Address(next) ||
		baseName(next) != baseName(asked.URL) {
		return nil
	}
	return remote.Errorf(remote.Unusable,
		"this redirector hands the listing to one of its servers, %s, which may hold only some of the files: "+
			"use root:// or roots://, which ask every server, or that server's URL if it holds them all", next.Host)
}
