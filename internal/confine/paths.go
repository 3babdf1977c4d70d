package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemGlobs match the system's programs and libraries, and the settings that those read.
// They leave out the rest of /etc, where services keep their secrets.
var systemGlobs = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store
	/proc /sys/devices /sys/kernel/mm /sys/fs/cgroup
	/var/cache/fontconfig /var/lib/texmf
	/etc/ld.so.* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/os-release
	/etc/localtime /etc/timezone /etc/locale.* /etc/mime.types /etc/magic /etc/fonts /etc/papersize
	/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/ssl/certs /etc/ssl/openssl.cnf /etc/crypto-policies /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
	/etc/python* /etc/perl /etc/R /etc/java* /etc/julia /etc/octave* /etc/matplotlibrc
	/etc/ImageMagick* /etc/ghostscript /etc/texmf /etc/gitconfig /etc/wgetrc /etc/openmpi
`)

// harmlessDevices may be read and written by any task.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

func systemPaths() (paths []string) {
	for _, glob := range systemGlobs {
		matches, _ := filepath.Glob(glob) // The patterns are well formed.
		paths = append(paths, matches...)
	}
	return paths
}

// without returns paths that cover all of allowed but what is private. Landlock's rules
// can only allow, so a folder with something private in it gives way to its other entries.
func without(private, allowed []string) (covering []string) {
	private = resolveAll(private)
	var add func(path string)
	add = func(path string) {
		switch {
		case isInsideAny(path, private), isInsideAny(path, covering):
		case !slices.ContainsFunc(private, func(p string) bool { return isInside(p, path) }):
			covering = append(covering, path)
		default:
			entries, _ := os.ReadDir(path) // What the daemon cannot read, a task need not.
			for _, entry := range entries {
				// A link is followed only if its target is allowed in its own right.
				if entry.Type()&os.ModeSymlink == 0 {
					add(filepath.Join(path, entry.Name()))
				}
			}
		}
	}
	for _, path := range resolveAll(allowed) {
		add(path)
	}
	return covering
}

func resolveAll(paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = ResolveLinks(path)
	}
	return resolved
}

// ResolveLinks follows the links in as much of an absolute path as exists. The rest may appear later.
func ResolveLinks(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(ResolveLinks(parent), filepath.Base(path))
	}
	return path
}

// isInside says whether path is folder, or is below it.
func isInside(path, folder string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return found && (rest == "" || rest[0] == '/')
}

func isInsideAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return isInside(path, folder) })
}
