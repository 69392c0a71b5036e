// Package prommem exports the figures of every memyard allocator to Prometheus:
//
//	prometheus.MustRegister(prommem.NewCollector())
//
// It is a module of its own, so that memyard does not depend on the client library.
//
// A name that is not UTF-8, or starts with a quote, appears quoted as in Go.
package prommem

import (
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memyard/memyard/memprof"
)

// NewCollector returns a collector of [memprof.Snapshot]. Each metric has the one
// label "allocator", which holds the allocator's name, or its type if it has none:
//
//	memyard_live_bytes
//	memyard_committed_bytes
//	memyard_reserved_bytes
//	memyard_allocations_total
//	memyard_frees_total
//
// Allocators of one name are summed, so many can share one to keep the series few.
// A name's series end with its last allocator, and its counters resume with the next.
func NewCollector() prometheus.Collector {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("memyard_"+name, help, []string{"allocator"}, nil)
	}
	return &collector{
		live:      describe("live_bytes", "Bytes asked for and not yet freed."),
		committed: describe("committed_bytes", "Bytes that may be resident, metadata and caches included."),
		reserved:  describe("reserved_bytes", "Bytes of address space."),
		allocs:    describe("allocations_total", "Blocks allocated."),
		frees:     describe("frees_total", "Blocks or parts of blocks freed."),
	}
}

type collector struct {
	live, committed, reserved, allocs, frees *prometheus.Desc
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.live, c.committed, c.reserved, c.allocs, c.frees} {
		descs <- desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	for name, s := range memprof.Snapshot() {
		label := labelValue(name)
		metrics <- prometheus.MustNewConstMetric(c.live, prometheus.GaugeValue, float64(s.Live), label)
		metrics <- prometheus.MustNewConstMetric(c.committed, prometheus.GaugeValue, float64(s.Committed), label)
		metrics <- prometheus.MustNewConstMetric(c.reserved, prometheus.GaugeValue, float64(s.Reserved), label)
		metrics <- prometheus.MustNewConstMetric(c.allocs, prometheus.CounterValue, float64(s.Allocs), label)
		metrics <- prometheus.MustNewConstMetric(c.frees, prometheus.CounterValue, float64(s.Frees), label)
	}
}

// labelValue quotes a name that is not UTF-8, which Prometheus refuses. It also
// quotes one that starts with a quote, so that no two names meet.
func labelValue(name string) string {
	if utf8.ValidString(name) && name[0] != '"' {
		return name
	}
	return strconv.Quote(name)
}
