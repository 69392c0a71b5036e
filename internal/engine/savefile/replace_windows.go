package savefile

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// renameDurably renames a file and asks Windows to write the change through, since
// a directory cannot be synced there. Windows refuses while a reader or a virus
// scanner has either file open, so it keeps trying for about two seconds.
func renameDurably(from, to string) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := moveFile(from, to)
		if err == nil {
			return nil
		}
		inUse := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !inUse || wait > 2*time.Second {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
		time.Sleep(wait)
	}
}

func moveFile(from, to string) error {
	from16, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	to16, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	return windows.MoveFileEx(from16, to16, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
}
