package document

import (
	"context"
	"errors"
)

// An Image is a page as a picture: upright, on white, and scaled down to [Options.Side].
type Image struct {
	MediaType     string // "image/jpeg"
	Data          []byte
	Width, Height int
}

// ErrNoImage is returned for a page that is neither a PDF's nor an image's, or does not exist.
var ErrNoImage = errors.New("document: no picture of this page")

// Render draws the page with the given index in Pages. Its errors are those of [Read], and [ErrNoImage].
func (d *Document) Render(ctx context.Context, index int) (Image, error) {
	if index < 0 || index >= len(d.Pages) {
		return Image{}, ErrNoImage
	}
	return d.Pages[index].source.render(ctx, d.Pages[index].Number)
}

// Render draws one page, named as by [Page.File] and [Page.Number], without reading the others.
func Render(ctx context.Context, files []File, file string, number int, options Options) (Image, error) {
	found, err := unpack(files, options.withDefaults())
	if err != nil {
		return Image{}, err
	}
	for _, s := range found.sources {
		if s.Name == file {
			return s.render(ctx, number)
		}
	}
	return Image{}, ErrNoImage
}

func (s *source) render(ctx context.Context, number int) (Image, error) {
	if s.format.render == nil || number < 1 {
		return Image{}, ErrNoImage
	}
	picture, err := s.format.render(ctx, s, number)
	return picture, inFile(s.Name, err)
}
