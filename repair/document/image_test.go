package document_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"slices"
	"testing"

	"github.com/emend/emend/repair/document"
)

// corners is red and green above, blue and white below.
func corners(width, height int) image.Image {
	colours := color.Palette{color.RGBA{255, 0, 0, 255}, color.RGBA{0, 255, 0, 255}, color.RGBA{0, 0, 255, 255}, color.White}
	picture := image.NewPaletted(image.Rect(0, 0, width, height), colours)
	for i := range picture.Pix {
		picture.Pix[i] = uint8(i%width*2/width + i/width*2/height*2)
	}
	return picture
}

func cornersOf(picture image.Image) (names string) {
	size := picture.Bounds().Size()
	for _, p := range []image.Point{{1, 1}, {3, 1}, {1, 3}, {3, 3}} {
		r, g, b, _ := picture.At(size.X*p.X/4, size.Y*p.Y/4).RGBA()
		names += string("KBG?R??W"[r>>15<<2|g>>15<<1|b>>15])
	}
	return names
}

func pngOf(picture image.Image) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, picture)
	return file.Bytes()
}

func pngHeader(width, height uint32) string {
	chunk, _ := binary.Append([]byte("IHDR"), binary.BigEndian, []uint32{width, height})
	chunk = append(chunk, 8, 2, 0, 0, 0)
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk)))
}

func jpegOf(picture image.Image, orientation byte) []byte {
	var file bytes.Buffer
	_ = jpeg.Encode(&file, picture, nil)
	exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"
	return slices.Concat(file.Bytes()[:2], []byte(exif), []byte{orientation, 0, 0, 0, 0, 0, 0}, file.Bytes()[2:])
}

// tiffOf has a black page, four pixels high, for each width.
func tiffOf(widths ...uint32) []byte {
	le := binary.LittleEndian
	file := append([]byte("II*\x00"), make([]byte, 4+64)...)
	link := 4
	for _, width := range widths {
		le.PutUint32(file[link:], uint32(len(file)))
		tags := [][2]uint32{{256, width}, {257, 4}, {258, 8}, {259, 1}, {262, 1}, {273, 8}, {278, 4}, {279, 4 * width}}
		file = le.AppendUint16(file, uint16(len(tags)))
		for _, tag := range tags {
			file, _ = binary.Append(file, le, []uint32{tag[0] | 4<<16, 1, tag[1]})
		}
		link = len(file)
		file = le.AppendUint32(file, 0)
	}
	return file
}

// render also checks that the picture has the size that the page promised.
func render(t *testing.T, d *document.Document, index int) image.Image {
	t.Helper()
	rendered, err := d.Render(t.Context(), index)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := jpeg.Decode(bytes.NewReader(rendered.Data))
	if err != nil {
		t.Fatal(err)
	}
	if want := image.Pt(d.Pages[index].Width, d.Pages[index].Height); picture.Bounds().Size() != want {
		t.Errorf("rendered %v, promised %v", picture.Bounds().Size(), want)
	}
	return picture
}

func TestPhotosAreTurnedUpright(t *testing.T) {
	for i, want := range []string{"RGBW", "GRWB", "WBGR", "BWRG", "RBGW", "BRWG", "WGBR", "GWRB"} {
		d := read(t, "a.jpg", jpegOf(corners(64, 32), byte(i+1)))
		if got := cornersOf(render(t, d, 0)); got != want || (d.Pages[0].Width == 32) != (i >= 4) {
			t.Errorf("orientation %d: corners %s, want %s; %d wide", i+1, got, want, d.Pages[0].Width)
		}
	}
}

func TestImagesAreScaledDownOnWhite(t *testing.T) {
	d, err := document.Read(t.Context(), one("a.png", pngOf(corners(400, 300))), document.Options{Side: 100})
	if err != nil {
		t.Fatal(err)
	}
	if got := cornersOf(render(t, d, 0)); got != "RGBW" || d.Pages[0].Width != 100 || !d.Pages[0].Picture {
		t.Errorf("corners %s of %+v", got, d.Pages[0])
	}
	transparent := read(t, "a.png", pngOf(image.NewNRGBA(image.Rect(0, 0, 8, 8))))
	if got := cornersOf(render(t, transparent, 0)); got != "WWWW" {
		t.Errorf("transparent corners are %s", got)
	}
}

func TestEveryPageOfATIFF(t *testing.T) {
	d := read(t, "fax.tif", tiffOf(4, 8, 12))
	if len(d.Pages) != 3 {
		t.Fatalf("%d pages", len(d.Pages))
	}
	for i := range d.Pages {
		if got := render(t, d, i).Bounds().Dx(); got != 4*(i+1) {
			t.Errorf("page %d is %d wide", i+1, got)
		}
	}
	whole := tiffOf(4, 8)
	_, err := document.Read(t.Context(), one("fax.tif", whole[:len(whole)-50]), document.Options{})
	wantRefusal(t, err, "fax.tif", document.Broken, "cut off")
}

func TestWebP(t *testing.T) {
	onePixel, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	if got := render(t, read(t, "a", onePixel), 0).Bounds().Dx(); got != 1 {
		t.Errorf("%d wide", got)
	}
}
