package confidence

const (
	// clearOdds is the evidence that counts as clear. A promise that is kept
	// reaches it with a chance of at most one in as many, however often it is looked at.
	clearOdds = 100

	// mostOdds keeps the evidence finite, and lets later audits outweigh a bad spell.
	mostOdds = 1e6
)

// Broken reports whether audits, oldest first, show clearly that more than
// maxWrong of the published values are wrong. It may be asked after every audit.
//
// The evidence is a likelihood ratio, averaged over several worse error rates
// and over the audit at which the worse rate began, so that a good past does not
// hide a bad present. While the promise is kept it is a supermartingale that
// starts at 1, and Ville's inequality bounds the chance that it ever gets far.
func Broken(wrong []bool, maxWrong float64) bool {
	oddsRatios := []float64{1.5, 2.5, 5, 20}
	var evidence float64
	for _, ratio := range oddsRatios {
		evidence += evidenceFor(wrong, maxWrong, ratio) / float64(len(oddsRatios))
	}
	return evidence >= clearOdds
}

// evidenceFor weighs the theory that, from some audit on, the odds of a wrong value are ratio times those promised.
func evidenceFor(wrong []bool, maxWrong, ratio float64) float64 {
	ifRight := 1 / (1 - maxWrong + ratio*maxWrong)
	var evidence float64
	for i, isWrong := range wrong {
		beginsHere := 1 / (float64(i+1) * float64(i+2)) // these add up to 1
		evidence = (evidence + beginsHere) * ifRight
		if isWrong {
			evidence = min(evidence*ratio, mostOdds)
		}
	}
	return evidence
}
