package main

import (
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
)

const (
	// One trial in so many is large, one kill in so many is followed by a second,
	// and one stale graph in so many stays for another round.
	largeEvery, againEvery, lateEvery = 40, 4, 3
	// againPlaces reaches to the end of most recoveries.
	againPlaces = 80
	// sweepMargin is how far a sweep goes past the measured end, since runs differ a little.
	sweepMargin = 4
)

// stages lists those whose name matches. Large ones leave out the sources that
// differ from another only in their tokens, the one without a key, and tables.
func stages(match *regexp.Regexp, large bool) (all []stage) {
	for _, sc := range scenarios() {
		for _, src := range sources() {
			s := stage{src, sc, src.size(large)}
			variant := src.keyless || src.readsTable() || src.switches.NoDeltaLink || src.switches.RepeatGivesSameRows
			if (sc.suits == nil || sc.suits(src)) && (!large || !variant) && match.MatchString(s.String()) {
				all = append(all, s)
			}
		}
	}
	return all
}

// draft is a trial whose place waits for its stage's profile.
type draft struct {
	trial
	// share is how far into the run the fault strikes, from 0 up to 1.
	share float64
}

// deal yields the items again and again, each time in a new order.
func deal[T any](random *rand.Rand, items []T) func() T {
	var hand []T
	return func() T {
		if len(hand) == 0 {
			hand = slices.Clone(items)
			random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
		}
		item := hand[0]
		hand = hand[1:]
		return item
	}
}

// drafts never ends. Of four trials, two are kills at a commit point, one is a
// kill at a random moment, and one is another fault.
func drafts(seed uint64, small, large []stage, others []fault) iter.Seq[draft] {
	return func(yield func(draft) bool) {
		random := rand.New(rand.NewPCG(seed, 1))
		nextSmall, nextLarge, nextOther := deal(random, small), deal(random, large), deal(random, others)
		nextFault := deal(random, []func() fault{killAtCommit, killAtCommit, killAtMoment, nextOther})
		for n := 1; ; n++ {
			d := draft{trial{seed: random.Uint64N(1e9), fault: nextFault()(), late: random.IntN(lateEvery) == 0}, random.Float64()}
			if len(small) == 0 || len(large) > 0 && n%largeEvery == 0 {
				d.stage = nextLarge()
			} else {
				d.stage = nextSmall()
			}
			if d.fault.kills && random.IntN(againEvery) == 0 {
				d.again = 1 + random.IntN(againPlaces)
			}
			if !yield(d) {
				return
			}
		}
	}
}

// sweep yields a kill at each commit place of a stage.
func sweep(s stage, p profile, seed uint64) iter.Seq[trial] {
	return func(yield func(trial) bool) {
		for place := range commitPlaces(p) + sweepMargin {
			if !yield(trial{stage: s, seed: seed, fault: killAtCommit(), place: place, late: place%lateEvery == 0}) {
				return
			}
		}
	}
}
