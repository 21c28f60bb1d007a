package eval

import (
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

func TestACaseIsNeverShownItsOwnAnswer(t *testing.T) {
	tk, err := task.Parse("desk.yaml", []byte("{name: desk, labels: [card], learn: {scope: tenant}}"), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	meta := []byte(`{"tenant":"acme","truth":"card"}`)
	for id, input := range map[string]string{"own": "my card was lost", "copy": "My card is  lost.", "0": "card lost"} {
		tk.Learner.Add(task.Case{ID: id, Input: repair.Input{Text: input}, Value: []byte(`"card"`), Meta: meta})
	}
	cases, err := Read(jobfile.Jobs(wire.Job{ID: "own", Input: wire.Text("my card is lost"), Meta: meta}), "truth")
	if err != nil {
		t.Fatal(err)
	}
	HoldOut(tk, cases)
	job := cases[0].Job
	if got, _ := tk.Recall(repair.Job{ID: string(job.ID), Input: job.Document()}); len(got) != 1 || got[0].ID != "0" {
		t.Errorf("the case's neighbors are %+v", got)
	}
}
