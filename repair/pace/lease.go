package pace

import (
	"maps"
	"time"
)

// lease is one worker's part of a cap that the fleet shares. The worker claims
// it on the board ahead of need, and may use it once the board has played the
// claim back with room for it beside all earlier ones. So two workers never
// hold the same money, and a worker that dies has spent no more than its claim.
type lease struct {
	asked, granted int64
	need           int64     // the worst case of the last call that had to wait
	told           int64     // the spend at the last claim
	used           time.Time // when a call last reserved

	othersSpent, othersClaim int64
	othersShort              bool
}

// claim is a worker's entry on the board for one cap.
type claim struct {
	Window int64 `json:"window"` // Unix time
	Spent  int64 `json:"spent"`
	Claim  int64 `json:"claim"`

	// Short asks the others to give back what they hold in advance.
	Short bool `json:"short,omitzero"`
}

// statement is all of a worker's claims.
type statement struct {
	At     time.Time        `json:"at"`
	Seq    int              `json:"seq"`
	Claims map[string]claim `json:"claims"`
}

// ledger is the purse's view of the board.
type ledger struct {
	others  map[string]statement
	last    statement // this worker's
	pending bool      // last has not been played back
}

// statement returns the claims to put on the board, if there is news.
func (p *purse) statement(now time.Time, final bool) (statement, bool) {
	if p.pending && !final && now.Sub(p.last.At) < 4*beat {
		return statement{}, false
	}
	p.recount(now)
	s := statement{At: now, Seq: p.last.Seq + 1, Claims: map[string]claim{}}
	news, holding := p.pending, false
	for _, a := range p.accounts {
		if !a.shared {
			continue
		}
		if c := a.ask(p.waiting, len(p.fleet.peers)+1, final, now); c.Claim > 0 || c.Short {
			s.Claims[a.name] = c
			news, holding = news || a.asked > a.granted, holding || c.Claim > c.Spent
		}
	}
	if !news && maps.Equal(s.Claims, p.last.Claims) && (!holding || now.Sub(p.last.At) < idleBeat) {
		return s, false
	}
	p.last, p.pending = s, true
	return s, true
}

// ask sizes the claim: what is spent and reserved, what waits, and a little ahead.
func (a *account) ask(waiting, workers int, final bool, now time.Time) claim {
	c := claim{Window: a.window.Unix(), Spent: a.spent, Claim: a.spent + a.reserved}
	free := a.limit - a.othersClaim - c.Claim
	var extra float64
	if !a.othersShort && now.Sub(a.used) < time.Minute {
		extra = float64(a.limit/100+a.reserved) + 2*float64(a.spent-a.told)
	}
	if waiting == 0 {
		a.need = 0
	}
	extra = min(extra+float64(waiting)*float64(a.need), float64(free/int64(workers)))
	if c.Short = a.need > max(free, 0) && !final; !c.Short && !final {
		c.Claim += max(int64(extra), a.need)
	}
	a.asked, a.granted, a.told = c.Claim, min(a.granted, c.Claim), a.spent
	return c
}

// hear takes a statement from the board; nil means that it is gone.
func (p *purse) hear(id string, s *statement, now time.Time) {
	switch {
	case s == nil:
		delete(p.others, id)
	case id != p.fleet.id:
		if p.others == nil {
			p.others = map[string]statement{}
		}
		p.others[id] = *s
	}
	p.recount(now)
	if id == p.fleet.id && s != nil && s.Seq == p.last.Seq {
		p.pending = false
		for _, a := range p.accounts {
			if a.asked <= a.limit-a.othersClaim {
				a.granted = a.asked
			}
		}
	}
	if p.waiting > 0 {
		p.fleet.changed.fire()
	}
}

// recount sums the others' claims. A silent worker may have spent all of its own.
func (p *purse) recount(now time.Time) {
	for _, a := range p.accounts {
		a.roll(now)
		before := a.othersSpent
		a.othersSpent, a.othersClaim, a.othersShort = 0, 0, false
		for _, s := range p.others {
			c := s.Claims[a.name]
			if !a.shared || c.Window != a.window.Unix() {
				continue
			}
			if now.Sub(s.At) > 3*idleBeat {
				c.Spent, c.Short = c.Claim, false
			}
			a.othersSpent += c.Spent
			a.othersClaim += c.Claim
			a.othersShort = a.othersShort || c.Short
		}
		if p.waiting > 0 && a.othersSpent != before {
			p.fleet.changed.fire()
		}
	}
}
