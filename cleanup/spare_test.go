package cleanup

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

func fileAt(id model.FileID) Place { return Alone(model.File{ID: id, Path: "a"}) }

func TestAFolderIsRecycledOnlyIfItIsAsGoodAsNew(t *testing.T) {
	for _, c := range []struct {
		name         string
		use          func(folder string) error
		spares, kept int
	}{
		{"only read", func(string) error { return nil }, 1, 0},
		{"with an output", func(folder string) error { return os.WriteFile(folder+"/out", nil, 0o644) }, 0, 1},
		{"opened to all", func(folder string) error { return os.Chmod(folder, 0o777|os.ModeSticky) }, 0, 0},
		{"removed", os.RemoveAll, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, _ := openArea(t)
			old, _ := stage(t, a, fileAt(1), "old")
			must(t, c.use(a.Folder(fileAt(1))))
			if kept, err := old.Recycle(1); kept != c.kept || a.SpareFolders() != c.spares || err != nil {
				t.Errorf("%d outputs and %d folders were kept (%v)", kept, a.SpareFolders(), err)
			}
			stage(t, a, fileAt(2), "new")
			folders, err := a.list(".")
			if got := contents(t, a.Dir()); len(folders) != 1 || !maps.Equal(got, map[string]string{"2/a": "new"}) {
				t.Errorf("the staging area has %v, with %v (%v)", folders, got, err)
			}
		})
	}
}

func TestCopiesKeepTheirOwnFoldersAsTheyComeAndGoAtRandom(t *testing.T) {
	const files, limit = 6, 2
	a, _ := openArea(t)
	random := rand.New(rand.NewPCG(1, 1))
	copies, want := map[model.FileID]*Copy{}, map[string]string{}
	for step := range 300 {
		id := model.FileID(random.IntN(files))
		switch name := fileAt(id).path(); {
		case copies[id] != nil:
			_, err := copies[id].Recycle(random.IntN(limit + 1))
			must(t, err)
			delete(copies, id)
			delete(want, name)
		case random.IntN(4) == 0: // It is discarded before anything is written.
			copies[id] = a.Copy(fileAt(id))
		default:
			want[name] = fmt.Sprint(step)
			copies[id], _ = stage(t, a, fileAt(id), want[name])
		}
		folders, err := a.list(".")
		must(t, err)
		if got := contents(t, a.Dir()); !maps.Equal(got, want) || len(folders) > len(want)+a.SpareFolders() || a.SpareFolders() > limit {
			t.Fatalf("after step %d there are %v, with %v and %d spares; want %v", step, folders, got, a.SpareFolders(), want)
		}
	}
	a.RemoveSpareFolders()
	if folders, err := a.list("."); len(folders) != len(want) || a.SpareFolders() != 0 {
		t.Errorf("%v are left for %v (%v)", folders, want, err)
	}
}

// BenchmarkSmallFile stages and removes files of 4 kB, with a thousand in stock.
// It reports CPU time, nearly all of which is the kernel's.
func BenchmarkSmallFile(b *testing.B) {
	for name, spareLimit := range map[string]int{"new folders": 0, "recycled folders": 64} {
		b.Run(name, func(b *testing.B) {
			a, _ := openArea(b)
			content := string(make([]byte, 4000))
			stock := make([]*Copy, 1000)
			for i := range stock {
				stock[i], _ = stage(b, a, fileAt(model.FileID(i)), content)
			}
			id, before := len(stock), cpuUsed(b)
			for b.Loop() {
				oldest := id % len(stock)
				_, err := stock[oldest].Recycle(spareLimit)
				must(b, err)
				stock[oldest], _ = stage(b, a, fileAt(model.FileID(id)), content)
				id++
			}
			b.ReportMetric(float64((cpuUsed(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}

func cpuUsed(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
