// Refresh writes a new cut of LiteLLM's table of models. Run it in the checkout, with the file
// model_prices_and_context_window.json of LiteLLM's repository, or the copy in its Python package:
//
//	go run ./repair/openai/internal/catalog/refresh -source 'LiteLLM 1.115.1' FILE
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/repair/openai/internal/catalog"
)

func main() {
	log.SetFlags(0)
	source := flag.String("source", "", "the name and version of what is cut")
	output := flag.String("output", "repair/openai/internal/catalog/models.json", "the `file` to write")
	flag.Parse()
	if *source == "" || flag.NArg() != 1 {
		log.Fatal("usage: refresh -source NAME [-output FILE] model_prices_and_context_window.json")
	}
	if err := refresh(*source, flag.Arg(0), *output); err != nil {
		log.Fatal("refresh: ", err)
	}
}

func refresh(source, input, output string) error {
	data, err := os.ReadFile(input)
	if err != nil {
		return err
	}
	var entries map[string]entry
	if err := json.Unmarshal(data, &entries); err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	models, leftOut := cut(entries)
	for _, reason := range leftOut {
		log.Print("left out: ", reason)
	}
	if len(models) == 0 {
		return fmt.Errorf("%s has no chat model of a known provider", input)
	}
	table, err := format(source, time.Now().UTC(), models)
	if err != nil {
		return err
	}
	return os.WriteFile(output, table, 0o644)
}

// format writes a [catalog.Table] with a line for each model, so that a diff shows what has changed.
func format(source string, day time.Time, models map[string]catalog.Model) ([]byte, error) {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(models)) {
		model, err := json.Marshal(models[key])
		if err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprintf("%q:%s", key, model))
	}
	var b bytes.Buffer
	fmt.Fprintf(&b, `{"source":%q,"date":%q,"models":{`, source, day.Format(time.DateOnly))
	fmt.Fprintf(&b, "\n%s\n}}\n", strings.Join(lines, ",\n"))
	return b.Bytes(), nil
}
