package main

import "testing"

func TestGrowthPercent(t *testing.T) {
	for inUse, want := range map[uint64]int{0: 250, 5 << 20: 200, 10 << 20: 100, 20 << 20: 50, 1 << 40: 50} {
		if got := growthPercent(inUse); got != want {
			t.Errorf("with %d bytes in use the heap may grow by %d%%; want %d%%", inUse, got, want)
		}
	}
}
