package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by leastGrowth bytes, or by
// leastPercent of what is in use if that is more. Go's fixed 100% collects a
// worker's small heap every hundred jobs, and lets a large one, which is mostly
// calls that wait, take twice its size.
const (
	leastGrowth  = 10 << 20
	leastPercent = 50
)

// paceCollector tunes the garbage collector, unless the user has.
func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		repace(100)
	}
}

// repace runs again after each collection.
func repace(percent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var inUse uint64
	for _, s := range samples {
		inUse += s.Value.Uint64()
	}
	if next := growthPercent(inUse); next != percent { // a change stops the world
		percent = next
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), repace, percent)
}

// growthPercent moves in steps, so that a steady heap keeps its setting.
func growthPercent(inUse uint64) int {
	const step, smallestHeap = 25, 4 << 20
	return max(int(100*leastGrowth/max(inUse, smallestHeap))/step*step, leastPercent)
}
