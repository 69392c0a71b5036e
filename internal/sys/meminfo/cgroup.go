package meminfo

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Version 1 has no word for "no limit", and shows a number just below 1<<63.
const unlimited = 1 << 62

// cgroupLimit reads the limit from a file system laid out as Linux's root.
func cgroupLimit(root fs.FS) (bytes int64, ok bool) {
	group, isV1 := memoryGroup(read(root, "/proc/self/cgroup"))
	limitFile := "memory.max"
	if isV1 {
		limitFile = "memory.limit_in_bytes"
	}
	bytes = unlimited
	lower := func(text string) {
		if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && n >= 0 {
			bytes = min(bytes, n)
		}
	}
	for line := range strings.Lines(read(root, "/proc/self/mountinfo")) {
		mountPoint, below, found := locate(line, group, isV1)
		if !found {
			continue
		}
		if isV1 {
			// This figure also covers ancestors that the mount hides.
			_, rest, _ := strings.Cut(read(root, path.Join(mountPoint, below, "memory.stat")), "hierarchical_memory_limit ")
			figure, _, _ := strings.Cut(rest, "\n")
			lower(figure)
		}
		for ; below != "/"; below = path.Dir(below) {
			lower(read(root, path.Join(mountPoint, below, limitFile)))
		}
		lower(read(root, path.Join(mountPoint, limitFile)))
	}
	if bytes == unlimited {
		return 0, false
	}
	return bytes, true
}

// memoryGroup returns the path of the group that controls memory. Where both
// versions are in use, a controller that version 1 lists belongs to it.
func memoryGroup(procSelfCgroup string) (group string, isV1 bool) {
	for line := range strings.Lines(procSelfCgroup) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(fields) < 3:
		case listsMemory(fields[1]):
			return fields[2], true
		case fields[0] == "0":
			group = fields[2]
		}
	}
	return group, false
}

// locate reports whether a line of mountinfo mounts group, and if so where, and
// the group's rooted path below that.
func locate(mountinfoLine, group string, isV1 bool) (mountPoint, below string, ok bool) {
	before, after, _ := strings.Cut(strings.TrimSuffix(mountinfoLine, "\n"), " - ")
	mount, system := strings.Split(before, " "), strings.Split(after, " ")
	if len(mount) < 5 || len(system) < 3 || group == "" {
		return "", "", false
	}
	if isV1 && (system[0] != "cgroup" || !listsMemory(system[2])) || !isV1 && system[0] != "cgroup2" {
		return "", "", false
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	below, ok = strings.CutPrefix(group+"/", strings.TrimSuffix(unescape(mount[3]), "/")+"/")
	// A group outside the process's cgroup namespace is shown with "..".
	return unescape(mount[4]), path.Clean("/" + below), ok && !strings.HasPrefix(below, "../")
}

func listsMemory(commaSeparated string) bool {
	return slices.Contains(strings.Split(commaSeparated, ","), "memory")
}

// read returns a file's text, or nothing if it cannot be read.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(text)
}
