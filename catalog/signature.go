package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A URL's query may say which file is wanted, and may grant access to it. This file
// tells the two apart, so that a URL that is signed again is known for the same file.
//
// A signature is computed from the rest of the URL, so it never selects a file.
// A token may be either thing: "a.nc?token=X" has a credential, but "get?token=X" has a name.

// urlForms are a URL without its password, and with less and less of its query.
type urlForms struct {
	// unsigned has no signature. URLs for which it is equal are surely of one file.
	unsigned string
	// lasting also lacks the tokens that seem to be only credentials.
	lasting string
}

// LastingURL returns a location without whatever only grants access to it. It is equal for a
// URL that has been signed again, and differs for two that select different files. It may
// still hold a value that is hidden as a secret, so it is for comparing and not for showing.
func LastingURL(location string) string { return formsOf(model.URL(location)).lasting }

func formsOf(u model.URL) urlForms {
	address, query, hasQuery := strings.Cut(string(u.WithoutPassword()), "?")
	if !hasQuery {
		return urlForms{address, address}
	}
	unsigned := withoutSignature(parseQuery(query))
	forms := urlForms{unsigned: address + formatQuery(unsigned)}
	forms.lasting = address + formatQuery(withoutCredentials(address, unsigned))
	return forms
}

// queryOf returns the query of a URL, with its "?".
func queryOf(url string) string {
	if i := strings.IndexByte(url, '?'); i >= 0 {
		return url[i:]
	}
	return ""
}

// A parameter is one part of a query.
type parameter struct {
	written string
	name    string // in lower case
	value   string // still encoded
}

func parseQuery(query string) []parameter {
	parameters := make([]parameter, 0, strings.Count(query, "&")+1)
	for written := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(written, "=")
		parameters = append(parameters, parameter{written, strings.ToLower(name), value})
	}
	return parameters
}

func formatQuery(parameters []parameter) string {
	var query strings.Builder
	separator := "?"
	for _, p := range parameters {
		query.WriteString(separator)
		query.WriteString(p.written)
		separator = "&"
	}
	return query.String()
}

func hasParameter(parameters []parameter, names ...string) bool {
	return slices.ContainsFunc(parameters, func(p parameter) bool { return slices.Contains(names, p.name) })
}

// These are what S3, Google Cloud, CloudFront and Azure put beside a signature.
var (
	signingNames = strings.Fields("policy key-pair-id googleaccessid awsaccesskeyid ossaccesskeyid")
	azureNames   = strings.Fields("se st sp sv sr spr sip ss srt si skoid sktid skt ske sks skv")
)

func isCloudHeader(name string) bool {
	return strings.HasPrefix(name, "x-amz-") || strings.HasPrefix(name, "x-goog-")
}

func (p parameter) isSignature() bool {
	return p.name == "sig" || strings.HasSuffix(p.name, "signature")
}

// isExpiry tells a time from an experiment, which may also be called "exp".
func (p parameter) isExpiry() bool {
	isTime := len(p.value) >= len("2026-01-01") && strings.Trim(p.value, "0123456789-:.TZ%A") == ""
	return p.name == "expires" || p.name == "expiry" || p.name == "exp" && isTime
}

// withoutSignature reuses the memory of its argument.
func withoutSignature(parameters []parameter) []parameter {
	if !slices.ContainsFunc(parameters, parameter.isSignature) {
		return parameters
	}
	isAzure := hasParameter(parameters, "sig") && hasParameter(parameters, "sv", "se")
	return slices.DeleteFunc(parameters, func(p parameter) bool {
		return p.isSignature() || p.isExpiry() || isCloudHeader(p.name) || slices.Contains(signingNames, p.name) ||
			isAzure && slices.Contains(azureNames, p.name)
	})
}

// accountSuffixes end the names of parameters that say who is asking, and never what for.
var accountSuffixes = strings.Fields("secret password credential apikey api_key api-key " +
	"accesskey access_key access-key accesskeyid access_keyid access-keyid access_token authz")

// minKeyLength tells an API key from a word that is the key of some record.
const minKeyLength = 16

func (p parameter) isAccount() bool {
	return slices.ContainsFunc(accountSuffixes, func(suffix string) bool { return strings.HasSuffix(p.name, suffix) })
}

// isToken says whether p may be a credential, or may select a file.
func (p parameter) isToken() bool {
	named := strings.HasSuffix(p.name, "token") || p.name == "auth" || p.name == "key" && len(p.value) >= minKeyLength
	return named && !isFileName(p.value)
}

// withoutCredentials reuses the memory of its argument.
func withoutCredentials(address string, parameters []parameter) []parameter {
	isCredential := parameter.isAccount
	if slices.ContainsFunc(parameters, parameter.isToken) && selectsWithoutTokens(address, parameters) {
		isCredential = func(p parameter) bool { return p.isAccount() || p.isToken() }
	}
	if !slices.ContainsFunc(parameters, isCredential) {
		return parameters
	}
	return slices.DeleteFunc(parameters, func(p parameter) bool {
		return isCredential(p) || p.isExpiry() || isCloudHeader(p.name)
	})
}

var (
	apiVersion   = regexp.MustCompile(`^(api)?[vV]?\d(\.\d+)*$|^[vV]\d+$`)
	selectorName = regexp.MustCompile(`id$|^(key|file|filename|name|path|uri|url|acc|accession|object|product|dataset)$`)
)

// selectsWithoutTokens says whether a URL seems to select one file even without its tokens.
// If it is wrong to say no, a file whose token is renewed is only processed again.
func selectsWithoutTokens(address string, parameters []parameter) bool {
	elements := strings.Split(split(model.URL(address)).path, "/")
	for _, name := range elements[max(0, len(elements)-2):] {
		isNumbered := strings.ContainsAny(name, "0123456789") && !apiVersion.MatchString(name) && !isScriptName(name)
		if isFileName(name) || isNumbered {
			return true
		}
	}
	return slices.ContainsFunc(parameters, func(p parameter) bool {
		return !p.isToken() && !p.isAccount() && (selectorName.MatchString(p.name) || isFileName(p.value))
	})
}

// firstSecret matches the parameters that a file's first identity leaves out. It is a stored format.
var firstSecret = regexp.MustCompile(`(?i)([?&](?:[\w.-]*` +
	`(?:signature|token|secret|password|credential|api[_-]?key|access[_-]?key(?:id)?)|sig|key|authz?)=)[^&]*`)

// firstIdentity is where the store is first asked about a URL. It leaves out everything that might
// be a secret, so several files may have the same. The first to be listed is stored under it.
func firstIdentity(u model.URL) store.Identity {
	address, query, hasQuery := strings.Cut(string(u.WithoutPassword()), "?")
	if !hasQuery {
		return identifyName(address)
	}
	return identifyName(address + withoutAnySecret("?"+query))
}

// withoutAnySecret takes and returns a query with its "?". It is a stored format.
func withoutAnySecret(query string) string {
	hidden := firstSecret.ReplaceAllString(query, "${1}REDACTED")
	if hidden == query {
		return query
	}
	return formatQuery(slices.DeleteFunc(parseQuery(hidden[1:]), func(p parameter) bool {
		return p.value == "REDACTED" || isCloudHeader(p.name) || slices.Contains(azureNames, p.name) ||
			slices.Contains([]string{"expires", "expiry", "exp", "policy", "key-pair-id", "googleaccessid"}, p.name)
	}))
}
