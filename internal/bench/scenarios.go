package main

import (
	"fmt"
	"time"

	"github.com/emend/emend/internal/bench/workload"
)

// scenario is one table.
type scenario struct {
	name, title, note string
	columns           []column
	rows              []row
}

// row is a peer under some conditions.
type row struct {
	peer  peer
	label string
	setup

	// once is for rows that are slow, or whose figures are counts that do not vary.
	once bool
}

func (r row) title() string {
	if r.label == "" {
		return r.peer.title
	}
	return r.peer.title + ", " + r.label
}

var (
	jobs   = count("Jobs", func(m *measure) int { return m.jobs })
	right  = count("Right", func(m *measure) int { return m.right })
	failed = count("Given up", func(m *measure) int { return m.failed })
	cpu    = perJob("CPU ms/job", func(m *measure) time.Duration { return m.worker.cpu })
	memory = figure("Peak MiB", 0, func(m *measure) float64 { return float64(m.worker.rss) / (1 << 20) })
	speed  = figure("Jobs/s", 0, func(m *measure) float64 { return float64(m.jobs) / m.took.Seconds() })

	calls = count("Calls", func(m *measure) int { return m.bill.First.Calls + m.bill.Repair.Calls })
	wrong = count("Wrong, passed as valid", func(m *measure) int { return m.wrong })

	repairShare = quotient("Repair over first, %", 1, func(m *measure) (int, int) {
		return 100 * m.bill.Repair.Tokens(), m.bill.First.Tokens()
	})
	perValid = figure("Dollars for 1,000 valid", 4, func(m *measure) float64 {
		return 1000 * m.bill.Dollars() / float64(max(m.right, 1))
	})
)

const vsFirst = "× first row"

func scenarios() []scenario {
	return []scenario{
		cpuScenario(), wide(), faults(), dollars(), repeats(), patch(), limit(), scale(), idle(), broker(), breadth(),
	}
}

func cpuScenario() scenario {
	long, short := setup{jobs: 12_000}, setup{jobs: 600}
	checked := long
	checked.keys = rulesAndGrounding
	return scenario{
		name: "cpu", title: "64 in flight, no latency",
		note:    "Targets: at most 1.5 times the bare loop's CPU per job, or 2.2 with rules and grounding, and under 60 MiB.",
		columns: []column{cpu, cpu.ratio(vsFirst), memory, speed},
		rows: []row{
			{peer: bare, setup: long}, {peer: emend, setup: long}, {peer: emend, label: "rules and grounding", setup: checked},
			{peer: bento, setup: long}, {peer: instructor, setup: short}, {peer: pydanticAI, setup: short},
		},
	}
}

func wide() scenario {
	long := setup{jobs: 20_000, inFlight: 2000, latency: time.Second}
	short := long
	short.jobs = 3000
	return scenario{
		name: "wide", title: "2,000 in flight, 1 s a call",
		note: "Targets: 95% of the bare loop's jobs a second, in at most 1.25 times its memory. " +
			"Ramp-up is included.",
		columns: []column{speed, speed.ratio(vsFirst), memory, memory.ratio(vsFirst), cpu},
		rows: []row{
			{peer: bare, setup: long}, {peer: emend, setup: long}, {peer: bento, setup: long, once: true},
			{peer: instructor, setup: short, once: true}, {peer: pydanticAI, setup: short, once: true},
		},
	}
}

func faults() scenario {
	mix := setup{jobs: 1000, faults: true}
	openAI, patched := mix, mix
	openAI.dialect = "openai"
	patched.keys = "patch: always"
	inFull := patched
	inFull.inFull = true
	firstCall := quotient("Tokens of a first call", 0, func(m *measure) (int, int) {
		return m.bill.First.Tokens(), m.bill.First.Calls
	})
	tokens := count("All tokens", func(m *measure) int { return m.bill.First.Tokens() + m.bill.Repair.Tokens() })
	return scenario{
		name: "faults", title: "The fault mix",
		note: "80% of replies are clean, 12% have cosmetic faults, 6% are right on the second call, 1% on the third " +
			"and 1% never. Target: repair tokens of at most 12% of first-call tokens, without a larger first call.",
		columns: []column{repairShare, firstCall, tokens, calls, wrong, failed},
		rows: []row{
			{bare, "", mix, true}, {emend, "", mix, true}, {emend, "as it speaks to OpenAI", openAI, true},
			{emend, "`patch: always`", patched, true}, {emend, "`patch: always`, answered in full", inFull, true},
			{bento, "", mix, true}, {instructor, "", mix, true}, {instructorJSON, "", mix, true},
			{pydanticAI, "", mix, true}, {pydanticNative, "", mix, true},
		},
	}
}

func dollars() scenario {
	note := fmt.Sprintf("The fault mix, at $%.2f and $%.2f for a million tokens in and out, and half that in a batch. ",
		workload.InputPrice, workload.OutputPrice)
	s := costs(setup{jobs: 1000, faults: true})
	s.name = "dollars"
	s.title = "Dollars for a valid result"
	s.note = note + "Targets: the cheapest with ordinary calls, and at most half of the best peer with batches."
	return s
}

func repeats() scenario {
	s := costs(setup{jobs: 300, faults: true, thirdRepeats: true})
	s.name = "repeats"
	s.title = "Dollars when a third of the inputs repeat"
	s.note = "The same mix and prices. Target: at most 35% of the best peer with batches."
	return s
}

// costs has the cheapest peer first. The peers make ordinary calls, the only kind that their repairs work in.
func costs(mix setup) scenario {
	openAI := mix
	openAI.dialect = "openai"
	batches := openAI
	batches.model = "tier: batch, batch: {gather: 200ms, poll: 100ms}"
	share := perValid.ratio(vsFirst)
	share.decimals = 3
	return scenario{
		columns: []column{perValid, share, calls, wrong, failed},
		rows: []row{
			{pydanticNative, "", mix, true}, {pydanticAI, "", mix, true},
			{instructor, "", mix, true}, {instructorJSON, "", mix, true},
			{emend, "to an unknown server", mix, true}, {emend, "as it speaks to OpenAI", openAI, true},
			{emend, "in batches", batches, true},
		},
	}
}

func patch() scenario {
	long := setup{jobs: 300, faults: true, shape: workload.Shape{Items: 50}}
	inFull := long
	inFull.inFull = true
	output := quotient("Output tokens of the first repair", 0, func(m *measure) (int, int) {
		return m.bill.Second.Output, m.bill.Second.Calls
	})
	return scenario{
		name: "patch", title: "One bad field among 50 line items",
		note:    "The fault mix on long invoices. Target: a tenth of the output tokens of a full rewrite.",
		columns: []column{output, repairShare},
		rows:    []row{{emend, "answered in full", inFull, true}, {emend, "answered as asked", long, true}},
	}
}

func limit() scenario {
	s := setup{jobs: 800, rps: 100}
	return scenario{
		name: "limit", title: "A limit of 100 requests a second",
		note: "No peer is told the limit. The first second's requests are a burst, so the ideal time is 7 s.",
		columns: []column{
			figure("Seconds", 1, func(m *measure) float64 { return m.took.Seconds() }),
			count("429s", func(m *measure) int { return m.bill.Limited }), failed,
		},
		rows: []row{{emend, "", s, false}, {bento, "", s, true}, {instructor, "", s, true}, {pydanticAI, "", s, true}},
	}
}

func scale() scenario {
	each := figure("Jobs/s a worker", 1, func(m *measure) float64 { return speed.of(m, m) / float64(m.workers) })
	s := scenario{
		name: "scale", title: "More workers, 1 s a call", note: "Each has 64 in flight. Target: within 10% of linear.",
		columns: []column{speed, each, each.ratio(vsFirst)},
	}
	for _, n := range []int{1, 2, 4, 8} {
		fleet := setup{jobs: n * 64 * 5, workers: n, latency: time.Second, feed: burst}
		s.rows = append(s.rows, row{peer: emend, label: fmt.Sprint("× ", n), setup: fleet})
	}
	return s
}

func idle() scenario {
	s := setup{jobs: 200, feed: oneByOne}
	serve := s
	serve.serve = true
	return scenario{
		name: "idle", title: "One job on an idle queue",
		note:    "From publishing a job to reading its result, with a model that answers at once. Target: under 5 ms.",
		columns: []column{wait("Median ms", 50), wait("99th percentile ms", 99)},
		rows: []row{
			{peer: bare, setup: s}, {peer: emend, setup: s},
			{peer: emend, label: "`serve`, each write synced", setup: serve},
		},
	}
}

func broker() scenario {
	return scenario{
		name: "broker", title: "The broker's cost",
		note: "CPU of all nodes together. On three nodes, everything has three replicas.",
		columns: []column{
			perJob("Enqueue, CPU ms/job", func(m *measure) time.Duration { return m.enqueueCPU }),
			perJob("Work, CPU ms/job", func(m *measure) time.Duration { return m.brokerCPU }), speed,
		},
		rows: []row{
			{peer: bare, label: "one node", setup: setup{jobs: 4000}},
			{peer: emend, label: "one node", setup: setup{jobs: 4000}},
			{peer: emend, label: "three nodes", setup: setup{jobs: 4000, nodes: 3}},
		},
	}
}

const rulesAndGrounding = `rules:
  - assert: output.line_items.all(l, l.quantity * l.unit_price == l.amount)
  - assert: sum(output.line_items.map(l, l.amount)) * (1 + output.tax_rate) == output.total
grounded: [/vendor, /customer, /total, /line_items/*/description, /line_items/*/amount]`

func breadth() scenario {
	const n = 3000
	large := setup{
		jobs: 64, shape: workload.Shape{Bytes: 1_000_000},
		keys: "budget: {tokens: 2000000}", config: "limits: {tokens: 2000000}",
	}
	remote := setup{jobs: n, keys: "remote: [{subject: " + checkSubject + "}]"}
	tight := setup{jobs: 8, shape: large.shape, keys: "budget: {tokens: 1000000}"}
	return scenario{
		name: "breadth", title: "Other jobs and tasks",
		note: "64 in flight, no latency. Start-up is included. " +
			"An input is tokenised when it has more bytes than its budget has tokens.",
		columns: []column{cpu, cpu.ratio(vsFirst), memory, speed},
		rows: []row{
			{peer: emend, label: "one task", setup: setup{jobs: n}},
			{peer: emend, label: "200 tasks", setup: setup{jobs: n, tasks: 200}},
			{peer: emend, label: "inline tasks", setup: setup{jobs: n, inline: true}},
			{peer: emend, label: "a remote check", setup: remote},
			{peer: emend, label: "200 B inputs", setup: setup{jobs: n, shape: workload.Shape{Bytes: 200}}},
			{peer: emend, label: "1 MB inputs", setup: large},
			{peer: emend, label: "1 MB inputs, tokenised", setup: tight, once: true},
		},
	}
}
