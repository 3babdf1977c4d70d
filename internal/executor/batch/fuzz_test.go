package batch

import (
	"strings"
	"testing"
)

func FuzzAnotherJobsNameNeverHidesOurs(f *testing.F) {
	f.Add("8|PENDING|other|Priority")
	f.Add("6|COMPLETED|tag-a|None\nCLUSTER: other\n|||")
	f.Add("9|RUNNING|a|name|with|bars|None")
	f.Fuzz(func(t *testing.T, others string) {
		jobs := parseSlurmListing("7|RUNNING|tag-a|None\n"+others, "tag")
		if want := (queueEntry{id: "7", phase: running}); jobs["a"] != want {
			t.Errorf("our job is %+v", jobs["a"])
		}
		for token, entry := range jobs {
			if entry.phase == absent || token != "a" && !strings.Contains(others, "|tag-"+token+"|") {
				t.Errorf("%q is listed as %+v", token, entry)
			}
		}
	})
}

func FuzzAHeldJobIsListedWhateverItsReason(f *testing.F) {
	f.Add("via condor_hold (by user ann)")
	f.Add("Error from slot1:\tfailed to open 'x'")
	f.Add("")
	f.Fuzz(func(t *testing.T, reason string) {
		jobs := parseCondorListing("b\t8\t5\t1\t" + reason + "\na\t7\t2\tundefined\tundefined\n")
		if want := (queueEntry{id: "7", phase: running}); jobs["a"] != want {
			t.Errorf("the job after it is %+v", jobs["a"])
		}
		// A line of the reason might be anything, even an entry of its own.
		if got := jobs["b"]; !strings.Contains(reason, "\n") && (got.id != "8" || got.phase != held) {
			t.Errorf("the held job is %+v", got)
		}
	})
}

func FuzzOnlyAListedMachineIsChosen(f *testing.F) {
	f.Add("n1 4 8000\nn2.example.org 64 512000\n", "n2", uint8(8))
	f.Add("n1 undefined undefined\n\nn2 -1 9223372036854775807", "", uint8(0))
	f.Fuzz(func(t *testing.T, listed, host string, cpus uint8) {
		machines := parseMachines(listed)
		name, err := findMachine(machines, host, int(cpus), 1<<20)
		if err != nil {
			return
		}
		for _, m := range machines {
			if m.name == name && m.cpus >= int(cpus) && m.memory >= 1<<20 && strings.HasPrefix(name, host) {
				return
			}
		}
		t.Errorf("%q was chosen from %+v", name, machines)
	})
}
