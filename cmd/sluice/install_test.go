package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// inThrowAwayRoot runs the script "steps" on an overlay of this machine, which nothing outside can see or reach.
const inThrowAwayRoot = `
mkdir layers
mount -t tmpfs tmpfs layers
mkdir layers/upper layers/work layers/root
mount -t overlay overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work layers/root
root=layers/root
mount --rbind /dev $root/dev
mount -t proc proc $root/proc
mount -t tmpfs tmpfs $root/run
mkdir $root/trial
cp -R dist steps bin $root/trial
touch $root/trial/program
mount --bind "$PROGRAM" $root/trial/program
ip link set lo up
exec chroot $root env -i -C /trial PATH=/trial/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin bash -e steps`

// standInForGo spares the build: the packages get a script that runs the test binary as sluice.
const standInForGo = `
[ "$1" = build ] || { echo test; exit; }
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\n%s\n' 'TEST_ACT_AS_SLUICE=1 GORACE=atexit_sleep_ms=0 exec "${PROGRAM:-/trial/program}" "$@"' | install /dev/stdin "$2/sluice"`

// standInForSystemctl starts the unit that was installed as systemd would, but for its sandbox.
const standInForSystemctl = `
[ "$1" = enable ] || exit 0
setting() { cat /usr/local/lib/systemd/system/sluice.service /lib/systemd/system/sluice.service 2>/dev/null | sed -n "s/^$1=//p"; }
for dir in $(setting StateDirectory); do install -d -o $(setting User) -g $(setting Group) -m $(setting StateDirectoryMode) /var/lib/$dir; done
cd $(setting WorkingDirectory)
setpriv --reuid $(setting User) --regid $(setting Group) --clear-groups $(setting ExecStart) >/trial/log 2>&1 &
until grep -qs serving /trial/log; do kill -0 $! || { cat /trial/log; exit 1; }; sleep 0.05; done`

const aJobAsAdmin = `
mkdir /srv/in && echo staged > /srv/in/a
sluice submit --dir /var/lib/sluice --name j /srv/in --workdir /var/lib/sluice-outputs --stdout {/} --wait -- cat
cat /var/lib/sluice-outputs/a
stat -c '%U:%G %a' /etc/sluice/site.yaml
`

const aPurge = `
dpkg --purge sluice
ls /etc/sluice /usr/bin/sluice 2>&1 | grep -c 'No such file' | sed 's/$/ are gone/'
echo "it is still $(cat /var/lib/sluice-outputs/a)"
`

func installByTheManual(t *testing.T, u *user, examples []example) {
	testbed.Slow(t)
	isolated := "unshare --mount --net --pid --fork --kill-child"
	if said, err := exec.Command("sh", "-c", "command -v apt ip && grep overlay /proc/filesystems && "+isolated+" true").CombinedOutput(); err != nil {
		t.Skipf("it takes Debian, and a root that may make namespaces: %s", said)
	}
	if _, err := os.Stat("/etc/sluice"); err == nil {
		t.Skip("Sluice is installed here already")
	}
	u.env = append(u.env, "PROGRAM="+plainSluice(t))
	u.program("go", standInForGo)
	u.program("systemctl", standInForSystemctl)
	u.follow(example{text: checkout(t) + "/scripts/dist.sh $PWD/dist"}).wait(0)
	u.write("isolate", inThrowAwayRoot)
	try := func(steps string) *process {
		u.write("steps", steps)
		return u.follow(example{text: "rm -rf layers; " + isolated + " bash -e isolate"}).wait(0).shows("Idle", "done\n", "staged\nsluice:sluice 600\n")
	}
	deb, tarball, start := examples[0].text, examples[1].text, examples[2].text
	try(tarball + start + aJobAsAdmin)
	// Other packages' lists and triggers would only take time.
	const alone = "rm -rf /var/lib/apt/lists/* /var/lib/dpkg/triggers/File /etc/apt/apt.conf.d/*\n"
	try(alone+deb+start+aJobAsAdmin+aPurge).shows("2 are gone", "it is still staged")
}
