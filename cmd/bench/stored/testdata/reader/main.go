// Command reader loads files of one kind, and prints what they hold.
package main

import (
	"os"

	"github.com/memyard/memyard/cmd/bench/stored/testdata/ask"
)

func main() {
	switch paths := os.Args[2:]; os.Args[1] {
	case "roaring":
		ask.Files(ask.Bitmap, paths)
	case "bart":
		ask.Files(ask.Routes, paths)
	case "cidranger":
		ask.Files(ask.Ranger, paths)
	case "opa":
		ask.Files(ask.Module, paths)
	case "structpb":
		ask.Files(ask.Struct, paths)
	case "login":
		ask.Files(ask.Claims, paths)
	}
}
