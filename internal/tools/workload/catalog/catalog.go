// Package catalog lists the workloads.
package catalog

import (
	"github.com/memyard/memyard/internal/tools/workload"
	"github.com/memyard/memyard/internal/tools/workload/cache"
	"github.com/memyard/memyard/internal/tools/workload/cycle"
	"github.com/memyard/memyard/internal/tools/workload/index"
	"github.com/memyard/memyard/internal/tools/workload/list"
	"github.com/memyard/memyard/internal/tools/workload/relay"
	"github.com/memyard/memyard/internal/tools/workload/requests"
	"github.com/memyard/memyard/internal/tools/workload/sort"
	"github.com/memyard/memyard/internal/tools/workload/trees"
)

// All returns every workload, in the order in which they run.
func All() []workload.Workload {
	return []workload.Workload{
		index.Workload(),
		list.Workload(),
		sort.Workload(),
		cache.Workload(),
		cycle.Workload(),
		cycle.SmallWorkload(),
		relay.Workload(),
		trees.Workload(),
		requests.Workload(),
	}
}
