package blocks

import (
	"maps"
	"slices"
)

// Damage is a block file that is cut short, altered or missing.
type Damage struct {
	Stream, File string

	// Lost is how many messages are known to be gone. After a crash it may be too low.
	Lost int
}

// Check reads every block in a server's store folder.
func Check(storeDir string) ([]Damage, error) {
	streams, err := streamsIn(storeDir)
	if err != nil {
		return nil, err
	}
	var all []Damage
	for _, s := range streams {
		found, err := s.check()
		all = append(all, found...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (s stream) check() (found []Damage, _ error) {
	expected, err := s.expectedBlocks()
	if err != nil {
		return nil, err
	}
	numbers := slices.AppendSeq(slices.Clone(s.numbers), maps.Keys(expected))
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		b, err := s.read(number)
		if err != nil {
			return found, err
		}
		lost := expected[number].messages()
		for _, r := range b.records {
			if !r.isTombstone() && expected[number].has(r.seq()) {
				lost--
			}
		}
		if b.damaged || lost > 0 {
			found = append(found, Damage{Stream: s.name, File: s.path(number), Lost: lost})
		}
	}
	return found, nil
}

// expectedBlocks returns the entries of the index that must still be true. The server
// shrinks and deletes blocks as it goes on, but never the one that it appends to.
func (s stream) expectedBlocks() (map[int]indexEntry, error) {
	ix, err := s.readIndex()
	if err != nil || s.hasBlockAfter(ix) {
		return nil, nil //nolint:nilerr // a crash can leave no index
	}
	current, err := s.isCurrent(ix)
	if current {
		return ix.blocks, nil
	}
	return map[int]indexEntry{ix.lastBlock: ix.blocks[ix.lastBlock]}, err
}
