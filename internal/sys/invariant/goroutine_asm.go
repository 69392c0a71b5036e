//go:build invariants && amd64 && !purego

package invariant

import "github.com/memyard/memyard/internal/sys/gid"

func goroutineID() gid.ID { return gid.Current() }
