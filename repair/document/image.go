package document

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// maxPixels admits the photos of phones, and an A4 page scanned at 600 dpi.
const maxPixels = 64_000_000

// A codec decodes one format of images.
type codec struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	frames func(data []byte) ([]frame, error)
}

// A frame is one page of an image file.
type frame struct {
	file        io.ReaderAt // in which it is the first
	orientation uint32      // as in EXIF
	stretch     float64     // a pixel's height over its width, which is 2 in some faxes
}

// codecOf returns nil for what is no image.
func codecOf(head []byte) *codec {
	switch {
	case startsWith(head, "\xff\xd8\xff"):
		return &codec{jpeg.DecodeConfig, jpeg.Decode, oneFrame(jpegEXIF)}
	case startsWith(head, "\x89PNG\r\n\x1a\n"):
		return &codec{png.DecodeConfig, png.Decode, oneFrame(pngEXIF)}
	case startsWith(head, "RIFF") && len(head) > 12 && startsWith(head[8:], "WEBP"):
		return &codec{webp.DecodeConfig, webp.Decode, oneFrame(webpEXIF)}
	case startsWith(head, "II*\x00", "MM\x00*"):
		return &codec{tiff.DecodeConfig, tiff.Decode, tiffFrames}
	}
	return nil
}

// readImage decodes each page, so that a damaged one is found before any is paid for.
func readImage(ctx context.Context, f *fileReader) error {
	c := codecOf(f.Data)
	frames, err := c.frames(f.Data)
	if err != nil {
		return err
	}
	if err := f.expect(len(frames), 0); err != nil {
		return err
	}
	for _, fr := range frames {
		err := c.withPixels(ctx, fr, len(f.Data), func(pixels image.Image) error {
			size := fr.size(pixels.Bounds().Size(), f.options.Side)
			return f.add(Page{Picture: true, Width: size.X, Height: size.Y}, "")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func renderImage(ctx context.Context, s *source, number int) (Image, error) {
	c := codecOf(s.Data)
	frames, err := c.frames(s.Data)
	if err != nil {
		return Image{}, err
	}
	if number > len(frames) {
		return Image{}, ErrNoImage
	}
	fr := frames[number-1]
	var result Image
	err = c.withPixels(ctx, fr, len(s.Data), func(pixels image.Image) (err error) {
		result, err = encode(fr.upright(pixels, s.side))
		return err
	})
	return result, err
}

func (c *codec) withPixels(ctx context.Context, fr frame, fileBytes int, use func(image.Image) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	config, err := c.config(io.NewSectionReader(fr.file, 0, int64(fileBytes)))
	if err != nil || config.Width < 1 || config.Height < 1 {
		return imageError(err)
	}
	limit := maxPixels
	if config.ColorModel == color.RGBA64Model || config.ColorModel == color.NRGBA64Model {
		limit /= 2
	}
	if config.Width > limit/config.Height {
		return refuse(TooLarge, "%d×%d is more than %d megapixels", config.Width, config.Height, limit/1e6)
	}
	release, err := takeSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	pixels, err := c.decode(io.NewSectionReader(fr.file, 0, int64(fileBytes)))
	if err != nil {
		return imageError(err)
	}
	return use(pixels)
}

func imageError(err error) error {
	if e, ok := errors.AsType[tiff.UnsupportedError](err); ok {
		return refuse(Unknown, "this kind of TIFF is not read (%s): save it as PDF or PNG", string(e))
	}
	if e, ok := errors.AsType[jpeg.UnsupportedError](err); ok {
		return refuse(Unknown, "this kind of JPEG is not read (%s): save it as PNG", string(e))
	}
	return damaged("image")
}

func (fr frame) isSideways() bool { return fr.orientation >= 5 && fr.orientation <= 8 }

func (fr frame) size(stored image.Point, side int) image.Point {
	width, height := float64(stored.X), float64(stored.Y)*fr.stretch
	if fr.isSideways() {
		width, height = height, width
	}
	return fit(width, height, 1, side)
}

// upright turns and scales in one pass, which needs no memory but the result's.
func (fr frame) upright(pixels image.Image, side int) image.Image {
	stored := pixels.Bounds().Size()
	size := fr.size(stored, side)
	result := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(result, result.Rect, image.White, image.Point{}, draw.Src)
	if size == stored && fr.orientation <= 1 {
		draw.Draw(result, result.Rect, pixels, image.Point{}, draw.Over)
		return result
	}
	width, height := float64(size.X), float64(size.Y)
	m := f64.Aff3{width / float64(stored.X), 0, 0, 0, height / float64(stored.Y), 0}
	if fr.isSideways() {
		m = f64.Aff3{0, width / float64(stored.Y), 0, height / float64(stored.X), 0, 0}
	}
	switch fr.orientation {
	case 2, 3, 6, 7: // mirrored left to right
		m = f64.Aff3{-m[0], -m[1], width, m[3], m[4], 0}
	}
	switch fr.orientation {
	case 3, 4, 7, 8: // mirrored top to bottom
		m = f64.Aff3{m[0], m[1], m[2], -m[3], -m[4], height}
	}
	draw.BiLinear.Transform(result, m, pixels, pixels.Bounds(), draw.Over, nil)
	return result
}

// isDecoration reports whether a picture that is set into a text is too small to be a page or a photo,
// or in a format that only drawings have.
func isDecoration(data []byte) bool {
	const minSide, minPixels = 300, 250_000
	c := codecOf(data)
	if c == nil {
		return !bytes.Contains(data[:min(len(data), 12)], []byte("ftyp")) // HEIC is for photos
	}
	config, err := c.config(bytes.NewReader(data))
	if err != nil {
		return len(data) < 10<<10
	}
	isNarrow := min(config.Width, config.Height) <= minSide && config.Width > config.Height
	return isNarrow || int64(config.Width)*int64(config.Height) < minPixels
}

// addPictures attaches the pictures of a file with little text, and omits all others.
func (f *fileReader) addPictures(text string, pictures []File) error {
	wanted := hasLittleText(text)
	for _, picture := range pictures {
		if !wanted || isDecoration(picture.Data) {
			f.omit(picture.Name)
		} else if err := f.attach(picture, detect(picture)); err != nil {
			return err
		}
	}
	return nil
}
