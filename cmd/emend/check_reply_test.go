package main

import (
	"bytes"
	"image"
	"image/png"
	"testing"

	"github.com/emend/emend/repair/document/documenttest"
)

func TestCheckReadsItsInputAsAWorkerWould(t *testing.T) {
	t.Parallel()
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 600, 800))); err != nil {
		t.Fatal(err)
	}
	s := newSite(t)
	s.write("task.yaml", "{name: bill, schema: {type: object, required: [total]}, grounded: [/total]}")
	s.write("reply.json", `{"total": 86}`)
	s.write("bill.docx", string(documenttest.Docx(`<w:p><w:r><w:t>Total 86.00</w:t></w:r></w:p>`)))
	s.write("bill.html", `<p data-total="86">Total 90.00</p>`)
	s.write("bill.png", photo.String())
	check := func(status int, input string) *process {
		return s.run(status, "check", "task.yaml", "--reply", "reply.json", "--input", input)
	}

	expectText(t, &check(0, "bill.docx").stdout, `"total":86`)
	expectText(t, &check(1, "bill.html").stdout, "does not occur in the input")
	expectText(t, &check(2, "bill.png").stderr, "bill.png has a scan or a photo")
}
