package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	smallHeapSize      = 4 << 20 // live bytes
	largeHeapSize      = 12 << 20
	smallHeapGCPercent = 400
	defaultGCPercent   = 100
	largeHeapGCPercent = 25
	// hookGCPercent delays the first collection from a heap of 4 MB, which a hook
	// process nears with an ordinary event, to 16 MB.
	hookGCPercent = 400
)

// startGCTuning makes the garbage collector run more often while the live heap
// is large, so that garbage does not double a large request's peak memory.
// While it is small the collector runs less often, since each collection has a fixed
// cost. initialPercent applies until the first collection. It does nothing if GOGC is set.
func startGCTuning(initialPercent int) {
	if os.Getenv("GOGC") != "" {
		return
	}
	if initialPercent != defaultGCPercent {
		debug.SetGCPercent(initialPercent)
	}
	scheduleGCAdjustment(initialPercent)
}

// scheduleGCAdjustment calls adjustGCPercent after the next collection.
func scheduleGCAdjustment(currentPercent int) {
	runtime.AddCleanup(new([32]byte), adjustGCPercent, currentPercent) // too large to share an allocation
}

// adjustGCPercent sets the percentage for the heap that the last collection left, and reschedules itself.
func adjustGCPercent(currentPercent int) {
	liveHeap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(liveHeap)
	percent := defaultGCPercent
	liveSize := liveHeap[0].Value.Uint64()
	switch {
	case liveSize < smallHeapSize:
		percent = smallHeapGCPercent
	case liveSize > largeHeapSize:
		percent = largeHeapGCPercent
	}
	scheduleGCAdjustment(percent)
	if percent != currentPercent {
		debug.SetGCPercent(percent)
	}
}
