package meminfo

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"
)

func TestCgroupLimit(t *testing.T) {
	const (
		groups, mounts = "proc/self/cgroup", "proc/self/mountinfo"
		v2Mount        = "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1Mounts       = "31 1 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 1 0:28 / /mem rw - cgroup cgroup rw,memory\n"
		v1None         = "9223372036854771712\n"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files files
		want  int64 // -1 for none
	}{
		"no cgroups":       {files{}, -1},
		"garbage":          {files{groups: "x\n0::/\n", mounts: "y - z\n" + v2Mount, "cg/memory.max": "lots"}, -1},
		"v2 without limit": {files{groups: "0::/a\n", mounts: v2Mount, "cg/a/memory.max": "max\n"}, -1},
		"v2 namespace":     {files{groups: "0::/\n", mounts: v2Mount, "cg/memory.max": "500\n"}, 500},
		"v2 lower parent": {files{groups: "0::/a/b:c/d\n", mounts: v2Mount,
			"cg/a/memory.max": "900\n", "cg/a/b:c/memory.max": "300\n", "cg/a/b:c/d/memory.max": "max\n"}, 300},
		"v2 lower child":       {files{groups: "0::/a/b\n", mounts: v2Mount, "cg/a/memory.max": "900\n", "cg/a/b/memory.max": "200\n"}, 200},
		"v2 outside namespace": {files{groups: "0::/../a\n", mounts: v2Mount, "cg/memory.max": "500\n"}, -1},
		"v1 without limit":     {files{groups: "4:memory:/\n", mounts: v1Mounts, "mem/memory.limit_in_bytes": v1None}, -1},
		"v1 beside v2": {files{groups: "0::/\n4:cpuset,memory:/a/b\n", mounts: v2Mount + v1Mounts, "cg/memory.max": "1\n",
			"mem/a/memory.limit_in_bytes": "700\n", "mem/a/b/memory.limit_in_bytes": v1None}, 700},
		"v1 hidden parent": {files{groups: "4:memory:/pod/c\n", mounts: "1 1 0:1 /pod/c /mem ro - cgroup cgroup rw,memory\n",
			"mem/memory.limit_in_bytes": v1None, "mem/memory.stat": "rss 5\nhierarchical_memory_limit 400\ntotal_rss 5\n"}, 400},
		"mount of another group": {files{groups: "0::/ab\n", mounts: "1 1 0:1 /a /cg rw - cgroup2 none rw\n", "cg/memory.max": "5\n"}, -1},
		"escaped spaces":         {files{groups: "0::/a b/c\n", mounts: `1 1 0:1 /a\040b /c\040g rw - cgroup2 none rw`, "c g/c/memory.max": "600\n"}, 600},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got, ok := cgroupLimit(root); ok != (c.want >= 0) || got != max(c.want, 0) {
			t.Errorf("%s: got %d, %t; want %d", name, got, ok, c.want)
		}
	}
}

func TestMachineAgreesWithMeminfo(t *testing.T) {
	meminfo, _ := os.ReadFile("/proc/meminfo")
	var kiB int64
	if _, err := fmt.Sscanf(string(meminfo), "MemTotal: %d", &kiB); err != nil {
		t.Skip("no /proc/meminfo")
	}
	// Some containers show their own limit in meminfo, so it may be the lower.
	machine, ok := Machine()
	if !ok || machine < kiB<<10*9/10 {
		t.Errorf("Machine is %d, %t with %d KiB in meminfo", machine, ok, kiB)
	}
	want := machine
	if limit, ok := Container(); ok {
		want = min(want, limit)
	}
	if got, ok := Memory(); !ok || got != want {
		t.Errorf("Memory is %d, %t; want %d", got, ok, want)
	}
}
