package web

import (
	"errors"
	"mime"
	"net/http"
	"strconv"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

// pagesOf returns the pages that an item's files were read as.
func pagesOf(it *review.Item) []repair.Page {
	if !it.HasFiles() || it.Job.Read == nil {
		return nil
	}
	return it.Job.Read.Pages
}

// itemAt opens the item that a link to one of its pages or files names, if that still has the link's sequence.
func (s *server) itemAt(r request) (it *review.Item, index int, err error) {
	seq, badSeq := strconv.ParseUint(r.URL.Query().Get("seq"), 10, 64)
	index, badIndex := strconv.Atoi(r.PathValue("index"))
	if badSeq != nil || badIndex != nil || index < 0 {
		return nil, 0, badRequest{errors.New("want an index from 0, and the item's seq")}
	}
	it, err = s.desk.Open(r.Context(), r.PathValue("task"), r.PathValue("key"), seq)
	return it, index, err
}

// picture sends a page of an item's files as an image that emend has drawn, and never the file's own bytes.
func (s *server) picture(w http.ResponseWriter, r request) error {
	it, index, err := s.itemAt(r)
	if err != nil {
		return err
	}
	pages := pagesOf(it)
	if index >= len(pages) || !pages[index].Drawable {
		return badRequest{errors.New("the item has no picture of such a page")}
	}
	image, err := repair.Render(r.Context(), it.Job.Files, pages[index])
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", image.MediaType)
	_, _ = w.Write(image.Data) // the client has gone
	return nil
}

// download sends a file as it came, to be saved. No browser shows or runs it as a part of this site.
func (s *server) download(w http.ResponseWriter, r request) error {
	it, index, err := s.itemAt(r)
	if err != nil {
		return err
	}
	if !it.HasFiles() || index >= len(it.Job.Files) || it.Job.Files[index].Data == nil {
		return badRequest{errors.New("the item has no such file")}
	}
	file := it.Job.Files[index]
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	_, _ = w.Write(file.Data) // the client has gone
	return nil
}
