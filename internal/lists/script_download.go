package lists

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An optionKind is what an option of a downloader means for finding its files.
type optionKind int

const (
	// These take no value.
	optionFlag       optionKind = iota
	optionRemoteName            // the next URL keeps its own name
	optionProbe                 // nothing is downloaded
	optionRecursive             // the URL is a directory
	optionNoGlobs               // braces and brackets in a URL are literal

	// These take a value.
	optionIgnored
	optionURL
	optionOutput
	optionDir
	optionInputFile // the URLs are in a file
	optionMethod
	optionUnsupported // the result is not the file at the URL
)

func (k optionKind) takesValue() bool { return k >= optionIgnored }

// optionKinds maps each of the options that are listed for a kind to that kind.
func optionKinds(byKind map[optionKind]string) map[string]optionKind {
	kinds := map[string]optionKind{}
	for kind, names := range byKind {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}

// downloaders has the options that matter. A short one matters if it takes a value, which may be
// joined to it. A long one that is not listed does no harm unless its value is a URL.
var downloaders = map[string]map[string]optionKind{
	"curl": optionKinds(map[optionKind]string{
		optionRemoteName:  "-O --remote-name --remote-name-all",
		optionProbe:       "-I --head -V --version -h --help",
		optionNoGlobs:     "-g --globoff",
		optionIgnored:     "-A -b -c -C -D -e -E -H -m -P -Q -t -u -U -w -x -y -Y -z --referer --proxy --preproxy --doh-url",
		optionURL:         "--url",
		optionOutput:      "-o --output",
		optionDir:         "--output-dir",
		optionInputFile:   "-K --config",
		optionMethod:      "-X --request",
		optionUnsupported: "-d --data --data-raw --data-binary --data-urlencode --json -F --form -T --upload-file -r --range",
	}),
	"wget": optionKinds(map[optionKind]string{
		optionProbe:     "--spider -V --version -h --help",
		optionRecursive: "-r --recursive -m --mirror",
		optionIgnored:   "-a -B -D -e -l -n -o -Q -t -T -U -w --referer --base",
		optionOutput:    "-O --output-document",
		optionDir:       "-P --directory-prefix",
		optionInputFile: "-i --input-file",
		optionMethod:    "--method",
		optionUnsupported: "--post-data --post-file --body-data --body-file -A --accept --accept-regex " +
			"-I --include-directories -X --exclude-directories",
	}),
}

var (
	// wrappers run the command that follows them.
	wrappers = strings.Fields("command env eval exec ionice nice nohup parallel sem srun sudo time timeout xargs " + unknown)
	// harmless commands may be given a URL without downloading it.
	harmless = strings.Fields("echo printf [ test : true basename dirname logger grep sed awk read")
)

// A download is one call of curl or wget.
type download struct {
	urls []string
	// outputs has a name for each of the first URLs. It is empty for one that keeps its own.
	outputs []string
	dir     string
	// unsupported is an option that makes the result something other than the file at the URL.
	unsupported string
	// hasOperands says that there is some argument from which URLs could come.
	hasOperands        bool
	isProbe, recursive bool
	// globs says that a URL may stand for many, as curl's do.
	globs bool
}

// followProgram finds the files that a call of some program would download.
func (s *script) followProgram(args []string, stmt *syntax.Stmt) {
	at := lineOf(stmt)
	start := 0
	if slices.Contains(wrappers, args[0]) && !slices.Contains(args[:min(2, len(args))], "-v") {
		start = max(0, slices.IndexFunc(args, func(arg string) bool { return downloaders[path.Base(arg)] != nil }))
	}
	program := path.Base(args[start])
	if downloaders[program] == nil {
		s.followOtherProgram(args, at)
		return
	}
	d := parseDownload(program, args[start+1:])
	d.hasOperands = d.hasOperands || args[0] == "xargs" || args[0] == "parallel"
	for _, redirect := range stmt.Redirs {
		if redirect.Op == syntax.RdrOut && redirect.N == nil && d.outputs == nil && program == "curl" {
			d.outputs = []string{s.literal(redirect.Word)}
		}
	}
	if !s.captured || d.savesFile(program) {
		s.emitDownload(d, at)
	}
}

// commandText matches an argument that is itself a download, as for bash -c, eval, ssh or sbatch --wrap.
var commandText = regexp.MustCompile(`\b(curl|wget)\s.*(://|` + unknown + `)`)

// followOtherProgram reports a file that a program other than curl or wget may be downloading.
func (s *script) followOtherProgram(args []string, at line) {
	if s.captured || slices.Contains(harmless, args[0]) {
		return
	}
	if i := slices.IndexFunc(args, IsURL); i >= 0 {
		s.emitOnce(rejectf(at, "%s is not given to curl or wget, so it may or may not be a file: "+
			"put wget before it, or put # before the line", quoteUnknown(args[i])))
	} else if i := slices.IndexFunc(args, commandText.MatchString); i >= 0 {
		s.emitOnce(rejectf(at, "%s is a command in quotes, which Sluice does not follow: "+
			"write it on a line of its own, or put # before the line", quoteUnknown(args[i])))
	}
}

// savesFile says whether the download goes to a file, and not to standard output.
func (d *download) savesFile(program string) bool {
	if d.outputs == nil {
		return program == "wget"
	}
	return !slices.Contains(d.outputs, "-")
}

func parseDownload(program string, args []string) download {
	options := downloaders[program]
	d := download{globs: program == "curl"}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if !strings.HasPrefix(arg, "-") {
			d.apply(optionURL, "", arg)
			continue
		}
		name, value, hasValue := strings.Cut(arg, "=")
		if !strings.HasPrefix(arg, "--") {
			name, value = d.applyShortFlags(arg, options)
			hasValue = value != ""
		}
		if options[name].takesValue() && !hasValue && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		d.apply(options[name], name, value)
	}
	return d
}

// applyShortFlags reads a cluster such as "-sLofile" up to the first option that takes a value.
// It returns that option, if there is one, and the rest of the cluster.
func (d *download) applyShortFlags(cluster string, options map[string]optionKind) (name, rest string) {
	for i := 1; i < len(cluster); i++ {
		name := "-" + cluster[i:i+1]
		if options[name].takesValue() {
			return name, cluster[i+1:]
		}
		d.apply(options[name], name, "")
	}
	return "", ""
}

func (d *download) apply(kind optionKind, name, value string) {
	switch kind {
	case optionRemoteName:
		d.outputs = append(d.outputs, "")
	case optionProbe:
		d.isProbe = true
	case optionRecursive:
		d.recursive = true
	case optionNoGlobs:
		d.globs = false
	case optionURL:
		d.hasOperands = true
		// An argument that is wholly unknown is as likely to hold options as a URL.
		if IsURL(value) || isUnknown(value) && strings.Contains(value, "/") {
			d.urls = append(d.urls, value)
		}
	case optionOutput:
		d.outputs = append(d.outputs, value)
	case optionDir:
		d.dir = value
	case optionInputFile:
		d.hasOperands = true
	case optionMethod:
		if !strings.EqualFold(value, "GET") {
			d.unsupported = name
		}
	case optionUnsupported:
		d.unsupported = name
	}
}

func (s *script) emitDownload(d download, at line) {
	switch {
	case d.isProbe || !d.hasOperands || slices.Equal(d.outputs, []string{"/dev/null"}):
		return
	case len(d.urls) == 0:
		if len(s.indirect) == 0 || s.indirect[len(s.indirect)-1].Line != at.number {
			s.indirect = append(s.indirect, unknownURL(at, unknown))
		}
		return
	}
	for i, url := range d.urls {
		switch {
		case isUnknown(url):
			s.emitOnce(unknownURL(at, url))
		case d.unsupported != "":
			s.emitOnce(rejectf(at, "with %s, this is not a plain download of %s: remove the option, or put # before the line",
				d.unsupported, Quote(url)))
		default:
			s.emitFiles(d, url, d.outputOf(i), at)
		}
	}
}

// outputOf is the name that the download gives its URL number i, or empty if that keeps its own.
func (d *download) outputOf(i int) string {
	if len(d.outputs) != len(d.urls) || d.outputs[i] == "-" {
		return ""
	}
	return d.outputs[i]
}

// emitFiles gives the file at a URL, or each of those that the URL stands for.
func (s *script) emitFiles(d download, url, name string, at line) {
	if !d.globs {
		s.emitOnce(rowOf(at, s.downloadedFile(d, url, name)))
		return
	}
	for expandedURL, expandedName := range expandCurlGlobs(url, name) {
		if !s.step(at) {
			return
		}
		s.emitOnce(rowOf(at, s.downloadedFile(d, expandedURL, expandedName)))
	}
}

func (s *script) downloadedFile(d download, url, name string) File {
	if d.recursive && !HasExtension(baseName(url)) && !strings.Contains(url, "?") {
		return fileAt(strings.TrimSuffix(url, "/") + "/")
	}
	saved := savedPath(path.Join(s.dir, d.dir), name, url)
	// Of a path that begins in an unknown directory, the rest is still a name.
	if at := strings.LastIndex(saved, unknown); at >= 0 {
		_, saved, _ = strings.Cut(saved[at:], "/")
	}
	f := fileAt(url)
	f.Path = saved
	return f
}

func unknownURL(at line, url string) Row {
	return rejectf(at, "only running the script would tell what %s stands for, and Sluice never runs it: "+
		"put the URLs in a list, one a line", cmp.Or(quoteUnknown(url), "this download"))
}

// quoteUnknown shows text that may have unknown parts. It is empty if nothing is known.
func quoteUnknown(text string) string {
	if text == unknown {
		return ""
	}
	return Quote(strings.ReplaceAll(text, unknown, "…"))
}
