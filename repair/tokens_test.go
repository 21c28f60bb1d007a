package repair_test

import (
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/emend/emend/repair"
)

func TestAForecastCountsFiguresAsModelsDo(t *testing.T) {
	task := newTask(t, countSchema)
	line := "KOPI O 2 X 3.50 7.00 SR\n"
	req, err := task.FirstRequest(repair.Input{Text: strings.Repeat(line, 100)})
	if err != nil {
		t.Fatal(err)
	}
	billed := 0
	for _, m := range req.Messages {
		n, _ := codec.NewO200kBase().Count(m.Text)
		billed += n
	}
	byOpenAI := task.Forecast(req, repair.Profile{OpenAIVocabulary: true})
	if ratio := float64(byOpenAI) / float64(billed); ratio < 1 || ratio > 1.05 {
		t.Errorf("forecast %d tokens for %d", byOpenAI, billed)
	}
	if other := task.Forecast(req, repair.Profile{}); other <= byOpenAI {
		t.Errorf("forecast %d tokens for a model that splits numbers into digits, and %d for one that does not", other, byOpenAI)
	}
}
