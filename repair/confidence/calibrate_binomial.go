package confidence

import "math"

// atMost is the chance of k hits or fewer in n tries that each hit with chance p, which is above 0 and below 1.
func atMost(k, n int, p float64) float64 {
	switch {
	case k < 0:
		return 0
	case k >= n:
		return 1
	case float64(k) > float64(n)*p+1:
		return 1 - atMost(n-k-1, n, 1-p) // the tail whose terms shrink
	}
	hits, misses := float64(k), float64(n-k)
	term := math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + hits*math.Log(p) + misses*math.Log1p(-p))
	sum := term
	for i := k; i > 0 && term > sum*1e-17; i-- {
		term *= float64(i) / float64(n-i+1) * (1 - p) / p
		sum += term
	}
	return sum
}

func logFactorial(n int) float64 {
	log, _ := math.Lgamma(float64(n + 1))
	return log
}

// Interval is the exact (Clopper-Pearson) 95% interval for the share that is wrong.
func Interval(wrong, of int) (low, high float64) {
	return 1 - upperBound(of-wrong, of), upperBound(wrong, of)
}

func upperBound(hits, of int) float64 {
	low, high := 0.0, 1.0
	for range 40 {
		middle := (low + high) / 2
		if atMost(hits, of, middle) > risk/2 {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
