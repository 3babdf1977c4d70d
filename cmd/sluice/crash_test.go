package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// journal opens the site's database as a stranger would.
func (u *user) journal() *sql.DB {
	u.t.Helper()
	db, err := sql.Open("sqlite3", "file:"+u.path(".sluice/sluice.db")+"?_busy_timeout=30000")
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (u *user) alterJournal(statement string) {
	u.t.Helper()
	db := u.journal()
	if _, err := db.Exec(statement); err != nil {
		u.t.Fatal(err)
	}
	_ = db.Close()
}

// inJournal returns the one column that a query selects, or nothing if the tables are not there yet.
func (u *user) inJournal(query string) (values []string) {
	db := u.journal()
	defer db.Close()
	rows, err := db.Query(query)
	if err != nil {
		return nil
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			u.t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

func TestAPartialFileResumesUnlessItIsDamaged(t *testing.T) {
	t.Parallel()
	for name, damaged := range map[string]bool{"intact": false, "damaged": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, u, content := testbed.Nginx(t), newUser(t), seeded(1, 4e6)
			server.Write(t, "big", content)
			p := u.start(copyArgs(server.URL, "--max-rate", "500kB", "--max-streams", "1")...)
			testbed.Await(t, "a quarter has been saved", func() bool {
				return len(u.inJournal(`SELECT 1 FROM copies WHERE progress ->> '$.parts[#-1].End' > 1e6`)) > 0
			})
			p.kill()
			if damaged {
				file, err := os.OpenFile(u.staged()[0], os.O_WRONLY, 0)
				if os.IsPermission(err) && os.Chmod(u.staged()[0], 0o644) == nil {
					file, err = os.OpenFile(u.staged()[0], os.O_WRONLY, 0)
				}
				if err != nil {
					t.Fatal(err)
				}
				_, _ = file.WriteAt([]byte{^content[100]}, 100)
				_ = file.Close()
			}
			again := u.copying(0, server.URL)
			if u.holds("big", content); !damaged && strings.Contains(again.stderr.String(), "fetched 4.0 MB") {
				t.Errorf("it fetched everything again:\n%s", &again.stderr)
			}
		})
	}
}

func TestAfterAPowerCutTheLastMinuteRunsAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(6, 1000)
	// Files may arrive in any order, so there is a slot beside the two that are held.
	args := []string{"run", "src", "--jobs", "3", "--shell", `echo {/} >> ran; [ {/} -lt 5 ] || { ` + untilReleased + `; }`}
	p := u.start(args...)
	u.awaitLines("started", 2)
	testbed.Await(t, "four are done and two are staged", func() bool {
		return len(u.inJournal(`SELECT 1 FROM tasks WHERE state = 'done'`)) == 4 && len(u.inJournal(`SELECT 1 FROM copies WHERE stamp != '' AND file > 4`)) == 2
	})
	p.kill()
	u.alterJournal(`UPDATE site SET boot = 'an earlier one'; UPDATE tasks SET finished = finished - 120000 WHERE number <= 2`)
	u.write("ran", "")
	u.write("go", "")
	u.run(0, args...).says("2 tasks done already", "fetched 4.0 kB")
	u.wantLines("ran", "3", "4", "5", "6")

	u.alterJournal(`UPDATE site SET boot = 'an earlier one'`)
	u.run(0, args...).says("6 tasks done already") // a run that had ended loses nothing to a reboot
}

func TestAnUnreadableJournalIsRefusedAndNothingIsDeleted(t *testing.T) {
	t.Parallel()
	scribble := func(from, to int) func(*user) {
		return func(u *user) {
			u.alterJournal(`PRAGMA wal_checkpoint(TRUNCATE)`)
			db := []byte(u.read(".sluice/sluice.db"))
			copy(db[from:min(to, len(db))], seeded(1, len(db)))
			u.write(".sluice/sluice.db", string(db))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*user)
		says  string
	}{
		"its head": {scribble(0, 100), "is damaged"},
		"its body": {scribble(16<<10, 1<<30), "is damaged"},
		"a newer Sluice": {func(u *user) {
			u.alterJournal(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
		}, "upgrade Sluice"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.numbered(3, 1000)
			args := []string{"run", "src", "--jobs", "3", "--shell", untilReleased}
			p := u.start(args...)
			u.awaitLines("started", 3)
			p.kill()
			c.spoil(u)
			before := u.read(".sluice/sluice.db")
			u.run(1, args...).says(filepath.Join(".sluice", "sluice.db"), c.says)
			if staged := u.staged(); len(staged) != 3 || u.read(".sluice/sluice.db") != before {
				t.Errorf("%d files are staged; the journal has changed: %t", len(staged), u.read(".sluice/sluice.db") != before)
			}
		})
	}
}

func TestAnInputOutlastsItsTaskUntilThatIsCommitted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(2, 1000)
	p := u.start("run", "src", "--jobs", "1", "--shell", untilReleased)
	testbed.Await(t, "both are staged", func() bool { return len(u.staged()) == 2 })
	hold, err := u.journal().Begin()
	if err == nil {
		_, err = hold.Exec(`UPDATE site SET opening = opening`)
	}
	if err != nil {
		t.Fatal(err)
	}
	u.write("go", "")
	u.awaitLines("ended", 2) // so the engine has long known that the first has succeeded
	if staged := u.staged(); len(staged) != 2 {
		t.Errorf("with the journal held up, only these are staged: %q", staged)
	}
	_ = hold.Rollback()
	p.wait(0)
	u.wantNothingStaged()
}
