package document

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/jpeg"
	"math"
	"runtime"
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
	r := newReader(options)
	r.listOnly = true
	if err := r.readAll(ctx, files); err != nil {
		return Image{}, err
	}
	for _, s := range r.sources {
		if s.Name == file {
			return s.render(ctx, number)
		}
	}
	return Image{}, ErrNoImage
}

func (s *source) render(ctx context.Context, number int) (Image, error) {
	if s == nil || number < 1 {
		return Image{}, ErrNoImage
	}
	picture, err := s.format.render(ctx, s, number)
	return picture, inFile(s.Name, err)
}

// fit scales a size by at most maxScale to what [Options.Side] allows.
func fit(width, height, maxScale float64, side int) image.Point {
	s := float64(side)
	scale := min(maxScale, math.Sqrt(s*s*3/4/(width*height)), 2*s/max(width, height))
	return image.Pt(max(1, int(width*scale)), max(1, int(height*scale)))
}

func encode(picture image.Image) (Image, error) {
	var data bytes.Buffer
	if err := jpeg.Encode(&data, picture, &jpeg.Options{Quality: 85}); err != nil {
		return Image{}, err
	}
	size := picture.Bounds().Size()
	return Image{MediaType: "image/jpeg", Data: data.Bytes(), Width: size.X, Height: size.Y}, nil
}

// slots bounds how many PDFs and images a process works on at once, and so its memory.
var slots = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

func takeSlot(ctx context.Context) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err() // not its cause: waiting is no fault of the file
	}
}
