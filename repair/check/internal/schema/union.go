package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A union is the branches of an anyOf or a oneOf.
type union struct {
	branches []*node
	quoted   []string
}

func (b *builder) union(schemas []*jsonschema.Schema) *union {
	u := &union{branches: b.list(schemas)}
	for _, s := range schemas {
		u.quoted = append(u.quoted, b.quote(s))
	}
	return u
}

func (u *union) anyOf(r *run, v any, seen evaluated) bool {
	valid := false
	for _, branch := range u.branches {
		valid = r.passes(branch, v, seen) || valid
		if valid && seen == nil {
			break
		}
	}
	return valid || r.explaining && u.explain(r, v, seen)
}

func (u *union) oneOf(r *run, v any, seen evaluated) bool {
	first := -1
	for i, branch := range u.branches {
		if !r.passes(branch, v, seen) {
			continue
		}
		if first >= 0 {
			return r.explaining && r.report(fault{
				at: r.at, want: "a value that matches exactly one alternative", got: v,
				text: fmt.Sprintf(", which matches both %s and %s", u.quoted[first], u.quoted[i]),
			})
		}
		first = i
	}
	return first >= 0 || r.explaining && u.explain(r, v, seen)
}

// The ranks of a branch's faults, worst first. Those before rankKeys rule the branch out.
const (
	rankKind  = iota
	rankTag   // a key that tells the branches apart has another's value
	rankValue // the value itself is not among those listed
	rankKeys
	rankDetail
)

// An attempt is how a value fails one branch.
type attempt struct {
	faults   []fault
	seen     evaluated
	distance [rankDetail + 1]int // faults by rank
	decisive *fault              // what rules the branch out, if anything does
}

// explain reports the faults of the closest branch. It returns false.
func (u *union) explain(r *run, v any, seen evaluated) bool {
	var best attempt
	var ruledOut []attempt
	for i, branch := range u.branches {
		a := u.attempt(r, branch, v, seen)
		if i == 0 || slices.Compare(a.distance[:], best.distance[:]) < 0 {
			best = a
		}
		if a.decisive != nil {
			ruledOut = append(ruledOut, attempt{distance: a.distance, decisive: a.decisive})
		}
	}
	r.merge(seen, best.seen)
	if choice, several := offerChoice(best, ruledOut); several {
		return r.report(choice)
	}
	for _, f := range best.faults {
		r.report(f)
	}
	return false
}

func (u *union) attempt(r *run, branch *node, v any, seen evaluated) attempt {
	outerFault := r.firstFault
	r.firstFault = len(r.faults)
	a := attempt{seen: seen.branch()}
	r.apply(branch, v, a.seen)
	a.faults = slices.Clone(r.faults[r.firstFault:])
	r.faults = r.faults[:r.firstFault]
	r.firstFault = outerFault

	depth := r.at.depth()
	worst := rankKeys
	r.spend(len(a.faults) * (1 + depth/bytesPerStep))
	for _, f := range a.faults {
		rank := u.rank(r, f, f.at.depth()-depth)
		a.distance[rank]++
		if rank < worst {
			a.decisive = new(f)
			worst = rank
		}
	}
	return a
}

// rank judges a fault that lies so many levels below the union.
func (u *union) rank(r *run, f fault, below int) int {
	switch {
	case below == 0 && f.blame == blameKind:
		return rankKind
	case below == 0 && (f.blame == blameTag || f.blame == blameValue):
		return rankValue
	case below == 1 && (f.blame == blameTag || f.blame == blameValue && u.isTag(r, f.at.key)):
		return rankTag
	case below == 1 && f.blame >= blameMissing:
		return rankKeys
	}
	return rankDetail
}

// isTag reports whether several branches list the values of key.
func (u *union) isTag(r *run, key string) bool {
	listing := 0
	for i := 0; i < len(u.branches) && listing < 2 && r.spend(1); i++ {
		s := resolved(resolved(u.branches[i].source).Properties[key])
		if s != nil && (s.Constant != nil || s.Enum != nil) {
			listing++
		}
	}
	return listing == 2
}

// offerChoice widens what ruled out the best branch to all that the others would take in its place.
func offerChoice(best attempt, ruledOut []attempt) (choice fault, several bool) {
	if best.decisive == nil {
		return fault{}, false
	}
	var wants []string
	length := 0
	path := best.decisive.at.members()
	for _, a := range ruledOut {
		want := a.decisive.want
		isRival := a.distance[rankTag] <= best.distance[rankTag] && slices.Equal(a.decisive.at.members(), path)
		if !isRival || slices.Contains(wants, want) {
			continue
		}
		if length > maxListLength {
			wants = append(wants, "another that the schema allows")
			break
		}
		wants = append(wants, want)
		length += len(want)
	}
	choice = *best.decisive
	choice.want = strings.Join(wants, " or ")
	return choice, len(wants) > 1
}
