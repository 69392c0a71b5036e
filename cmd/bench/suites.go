package main

import (
	"github.com/memyard/memyard/cmd/bench/arenabench"
	"github.com/memyard/memyard/cmd/bench/bytechainbench"
	"github.com/memyard/memyard/cmd/bench/bytepoolbench"
	"github.com/memyard/memyard/cmd/bench/extentbench"
	"github.com/memyard/memyard/cmd/bench/frozenbench"
	"github.com/memyard/memyard/cmd/bench/mallocbench"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/bench/offcachebench"
	"github.com/memyard/memyard/cmd/bench/offmapbench"
	"github.com/memyard/memyard/cmd/bench/recordsbench"
	"github.com/memyard/memyard/cmd/bench/zbench"
)

func suites() []measure.Suite {
	return []measure.Suite{
		frozenbench.Suite(),
		internSuite(),
		offmapbench.Suite(),
		offcachebench.Suite(),
		mallocbench.Suite(),
		arenabench.Suite(),
		recordsbench.Suite(),
		bytepoolbench.Suite(),
		bytechainbench.Suite(),
		extentbench.Suite(),
		zbench.Suite(),
		adaptersSuite(),
	}
}
