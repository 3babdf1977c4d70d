package model

import (
	"fmt"
	"slices"
	"testing"
)

func TestOperandsLeaveOutSidecarsAndJoinDirectories(t *testing.T) {
	file := func(host, path string, role Role) File {
		return File{URLs: []URL{URL("http://" + host + "/pub/" + path)}, Path: path, Role: role}
	}
	task := Task{Files: []File{
		file("a", "x.bam", Role{Column: "bam"}),
		file("a", "day/t.zarr/v/0.0", Role{Dir: "day/t.zarr"}),
		file("a", "day/t.zarr/.zgroup", Role{Dir: "day/t.zarr"}),
		file("b", "day/t.zarr/.zgroup", Role{Dir: "day/t.zarr"}),
		file("a", "x.bam.bai", Role{Sidecar: true}),
	}}
	staged := []string{"/1/x.bam", "/1/day/t.zarr/v/0.0", "/1/day/t.zarr/.zgroup", "/2/day/t.zarr/.zgroup", "/1/x.bam.bai"}

	var got []string
	for _, o := range task.Operands() {
		got = append(got, fmt.Sprintf("%s %s %s %s", o.Path, o.URL, o.Staged(staged), o.Column))
	}
	want := []string{
		"x.bam http://a/pub/x.bam /1/x.bam bam",
		"day/t.zarr http://a/pub/day/t.zarr/ /1/day/t.zarr ",
		"day/t.zarr http://b/pub/day/t.zarr/ /2/day/t.zarr ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("operands = %q, want %q", got, want)
	}
}
