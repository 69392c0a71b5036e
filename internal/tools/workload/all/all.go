// Package all lists the workloads.
package all

import (
	"github.com/memyard/memyard/internal/tools/workload"
	"github.com/memyard/memyard/internal/tools/workload/cache"
	"github.com/memyard/memyard/internal/tools/workload/catalogue"
	"github.com/memyard/memyard/internal/tools/workload/cycle"
	"github.com/memyard/memyard/internal/tools/workload/entries"
	"github.com/memyard/memyard/internal/tools/workload/index"
	"github.com/memyard/memyard/internal/tools/workload/list"
	"github.com/memyard/memyard/internal/tools/workload/relay"
	"github.com/memyard/memyard/internal/tools/workload/requests"
	"github.com/memyard/memyard/internal/tools/workload/sort"
	"github.com/memyard/memyard/internal/tools/workload/syntax"
	"github.com/memyard/memyard/internal/tools/workload/trees"
)

// Workloads returns every workload, in the order in which they run.
func Workloads() []workload.Workload {
	return []workload.Workload{
		catalogue.Workload(),
		catalogue.ServeWorkload(),
		syntax.Workload(),
		index.Workload(),
		entries.Workload(),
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
