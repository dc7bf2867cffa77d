package verifier

import (
	"cmp"
	"slices"

	"exhibit/internal/ledger"
)

// maxListedErasures bounds the memory that the reasons take.
const maxListedErasures = 1000

// Erasure is one occasion on which events of the range were erased.
type Erasure struct {
	ledger.Occasion
	// Events counts those that lie in the range.
	Events int64 `json:"events"`
}

// Erasures holds the first thousand erasures that were met.
type Erasures struct{ byOccasion map[ledger.Occasion]*Erasure }

// entry returns the erasure of an occasion, or nil if it is new and there is no room.
func (all *Erasures) entry(o ledger.Occasion) *Erasure {
	if all.byOccasion == nil {
		all.byOccasion = map[ledger.Occasion]*Erasure{}
	}
	if all.byOccasion[o] == nil && len(all.byOccasion) < maxListedErasures {
		all.byOccasion[o] = &Erasure{Occasion: o}
	}
	return all.byOccasion[o]
}

func (all *Erasures) add(more Erasures) {
	for _, e := range more.List() {
		if sum := all.entry(e.Occasion); sum != nil {
			sum.Events += e.Events
		}
	}
}

// List returns them, oldest first.
func (all Erasures) List() (list []Erasure) {
	for _, e := range all.byOccasion {
		list = append(list, *e)
	}
	slices.SortFunc(list, func(a, b Erasure) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID)) })
	return list
}
