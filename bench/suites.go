package main

import (
	"github.com/memyard/memyard/bench/arenabench"
	"github.com/memyard/memyard/bench/bytechainbench"
	"github.com/memyard/memyard/bench/bytepoolbench"
	"github.com/memyard/memyard/bench/extentbench"
	"github.com/memyard/memyard/bench/frozenbench"
	"github.com/memyard/memyard/bench/mallocbench"
	"github.com/memyard/memyard/bench/measure"
	"github.com/memyard/memyard/bench/offcachebench"
	"github.com/memyard/memyard/bench/offmapbench"
	"github.com/memyard/memyard/bench/recordsbench"
	"github.com/memyard/memyard/bench/zbench"
)

func suites() []measure.Suite {
	return []measure.Suite{
		frozenbench.Suite(),
		mallocbench.Suite(),
		arenabench.Suite(),
		bytechainbench.Suite(),
		offmapbench.Suite(),
		offcachebench.Suite(),
		recordsbench.Suite(),
		zbench.Suite(),
		adaptersSuite(),
		bytepoolbench.Suite(),
		extentbench.Suite(),
	}
}
