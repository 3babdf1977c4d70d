#!/bin/sh
# A wrapper that runs each account's tasks as the Unix user of the same name. docs/confinement.md says how to set it up.
#
#   wrapper: [/etc/sluice/as-user.sh, "{account}", "-r {read}", "-w {write}", --]
#
# It runs as the daemon's user. It opens the task's own paths to the account's user with ACLs, and then calls sudo.
set -eu
user=$1
shift

# That user is about to be let into the site's directory, so all else there must be closed.
if [ "$(umask)" != 0077 ]; then
	echo "as-user.sh: the daemon's umask must be 0077: set UMask=0077 in its unit" >&2
	exit 1
fi

# let_through opens the way to a path, through the folders above it that belong to the daemon and are closed.
let_through() {
	folder=${1%/*}
	while [ -n "$folder" ]; do
		if [ -O "$folder" ]; then
			set -- "$@" "$folder"
		fi
		folder=${folder%/*}
	done
	shift
	[ $# = 0 ] || find "$@" -maxdepth 0 ! -perm -o+x -exec setfacl -m "u:$user:x" {} +
}

# let_write opens a folder once. Default entries then cover all that is made there, by the task or by the daemon.
let_write() {
	{
		flock 9
		if ! getfacl --default --absolute-names "$1" | grep -q "^user:$user:"; then
			setfacl -R -P -m "u:$user:rwX,d:u:$user:rwx,d:u:$(id -u):rwx" "$1"
		fi
	} 9<"$1"
}

while [ "$1" != -- ]; do
	if [ -O "$2" ]; then
		let_through "$2"
		case $1 in
		-r) setfacl -R -P -m "u:$user:rX" "$2" ;;
		-w) let_write "$2" ;;
		esac
	fi
	shift 2
done
shift
exec sudo --non-interactive --preserve-env --user "$user" -- "$@"
