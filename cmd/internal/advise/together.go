package advise

import (
	"fmt"
	"strings"

	"github.com/google/pprof/profile"
)

// An input is a profile that has been read.
type input struct {
	*profile.Profile
	path string
	kind kind
}

// checkOneBuild refuses profiles of different code, whose sum would describe no program.
func checkOneBuild(inputs []input) error {
	for i, a := range inputs {
		for _, b := range inputs[:i] {
			if !isSameBuild(a.Profile, b.Profile) {
				return fmt.Errorf("%s and %s are of different programs, or of different builds of one; run advise on each build's profiles alone", b.path, a.path)
			}
		}
	}
	return nil
}

func isSameBuild(a, b *profile.Profile) bool {
	if buildID(a) != "" && buildID(b) != "" {
		return buildID(a) == buildID(b)
	}
	// Not every system records an ID. A change of the code usually moves some function.
	starts := map[frame]int64{}
	for _, f := range a.Function {
		if !strings.Contains(f.Name, ".init") { // which has no one place
			starts[frame{function: f.Name, file: f.Filename}] = f.StartLine
		}
	}
	for _, f := range b.Function {
		if start := starts[frame{function: f.Name, file: f.Filename}]; start != 0 && f.StartLine != 0 && start != f.StartLine {
			return false
		}
	}
	return true
}

// buildID returns that of the executable, which is the first mapping, or "".
func buildID(p *profile.Profile) string {
	if len(p.Mapping) == 0 {
		return ""
	}
	return p.Mapping[0].BuildID
}

// checkOneRun refuses snapshots of different processes. Within one, what a site has allocated never falls.
func checkOneRun(earlier, later snapshot) error {
	for name, made := range earlier.made {
		if later.made[name] < made {
			return fmt.Errorf("%s and %s are heaps of different runs of the program; run advise on each alone", earlier.path, later.path)
		}
	}
	return nil
}
