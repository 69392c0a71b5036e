package savefile

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

// A save that is killed may leave its temporary file. So each save holds a lock on its own, which
// ends with the process, and first removes those in the directory that nobody holds.

const temporaryPrefix, temporarySuffix = ".memyard-", ".tmp"

// A temporary is a new file that only its owner may open.
type temporary struct {
	*os.File
	link func() error // gives it its name, if it has none yet
}

// tryUnnamed is a variable so that tests on Linux can take the path of other systems.
var tryUnnamed = createUnnamed

// createTemporary takes a directory that is empty or ends with a separator.
func createTemporary(dir string) (temporary, error) {
	for range 8 {
		name := fmt.Sprintf("%s%s%016x%s", dir, temporaryPrefix, rand.Uint64(), temporarySuffix)
		if file, link := tryUnnamed(dir+".", name); file != nil {
			return temporary{file, link}, nil
		}
		file, err := createPrivate(name)
		if err != nil {
			return temporary{}, err
		}
		hold(file)
		if _, err := os.Lstat(name); !errors.Is(err, os.ErrNotExist) {
			return temporary{file, func() error { return nil }}, nil
		}
		_ = file.Close() // another save has removed it, just before it was held
	}
	return temporary{}, errors.New("its temporary files are removed as soon as they are made")
}

// removeAbandoned removes what killed saves have left in dir. No failure here concerns the caller.
func removeAbandoned(dir string) {
	listing, err := os.Open(dir + ".")
	if err != nil {
		return
	}
	defer listing.Close()
	// A huge directory is read only now and then, or filling it would take quadratic time.
	const alwaysRead = 256 << 10
	if info, err := listing.Stat(); err != nil || info.Size() > alwaysRead && rand.Int64N(info.Size()) > alwaysRead {
		return
	}
	for {
		names, err := listing.Readdirnames(1024)
		for _, name := range names {
			if isTemporary(name) {
				removeUnlessHeld(dir + name)
			}
		}
		if err != nil {
			return
		}
	}
}

func isTemporary(name string) bool {
	digits, hasPrefix := strings.CutPrefix(name, temporaryPrefix)
	digits, hasSuffix := strings.CutSuffix(digits, temporarySuffix)
	return hasPrefix && hasSuffix && len(digits) == 16 && strings.Trim(digits, "0123456789abcdef") == ""
}
