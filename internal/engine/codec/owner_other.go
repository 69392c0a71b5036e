//go:build !unix

package codec

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}
