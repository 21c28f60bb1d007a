package openai

import "time"

// ListAs gives the model the table's figures for a host that it does not call.
func (m *Model) ListAs(host string) {
	m.fillFromTable(host)
	m.learnt.Store(m.assumptions(m.learnt.Load().dialect))
}

// Idle makes it seem that the model's last calls were so long ago.
func (m *Model) Idle(d time.Duration) {
	for _, p := range m.plans.Values() {
		p.lastCall.Store(new(time.Now().Add(-d)))
	}
}
