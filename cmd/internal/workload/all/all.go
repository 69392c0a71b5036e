// Package all lists the workloads.
package all

import (
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/cache"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
	"github.com/memyard/memyard/cmd/internal/workload/cycle"
	"github.com/memyard/memyard/cmd/internal/workload/documents"
	"github.com/memyard/memyard/cmd/internal/workload/entries"
	"github.com/memyard/memyard/cmd/internal/workload/index"
	"github.com/memyard/memyard/cmd/internal/workload/list"
	"github.com/memyard/memyard/cmd/internal/workload/relay"
	"github.com/memyard/memyard/cmd/internal/workload/requests"
	"github.com/memyard/memyard/cmd/internal/workload/sort"
	"github.com/memyard/memyard/cmd/internal/workload/syntax"
	"github.com/memyard/memyard/cmd/internal/workload/trees"
)

// Workloads returns every workload, in the order in which they run.
func Workloads() []workload.Workload {
	return []workload.Workload{
		catalogue.Workload(),
		catalogue.ServeWorkload(),
		documents.Workload(),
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
