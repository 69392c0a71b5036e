//go:build !unix

package savefile

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}
