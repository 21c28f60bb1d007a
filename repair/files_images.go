package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/emend/emend/repair/document"
)

// maxShownPages is the most pictures in one request.
const maxShownPages = 50

// shown is what a job's requests hold in place of its input alone. Such a job is never read in parts.
type shown struct {
	input  Input
	images []Image
}

// request is the job's first request with these examples.
func (r *run) request(examples []Example) (*Request, error) {
	if r.job.shown == nil {
		return r.task.request(r.job.Input, examples, r.Likely)
	}
	req, err := r.task.request(r.job.shown.input, examples, r.Likely)
	if err != nil {
		return nil, err
	}
	req.Images = slices.Clone(r.job.shown.images)
	for i := range req.Images {
		req.Images[i].Message = len(req.Messages) - 1
	}
	return req, nil
}

// pagesToShow returns the indexes of the pages that go with each of the task's own requests as pictures.
func (r *run) pagesToShow() (indexes []int) {
	if !r.task.Read.ShowsPages() {
		return nil
	}
	for i, page := range r.files.doc.Pages {
		if page.Width > 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// checkShowable returns the [ending] of a job whose pages cannot all be shown to each of its models.
func (r *run) checkShowable() error {
	pages := r.pagesToShow()
	if len(pages) == 0 {
		return nil
	}
	file := r.files.doc.Pages[pages[0]].File
	if len(pages) > maxShownPages {
		const why = "`read: %s` shows at most %d pages, and there are %d: use `read: auto`"
		return unreadablePage(file, fmt.Sprintf(why, r.task.Read, maxShownPages, len(pages)))
	}
	for _, step := range r.steps {
		if p := step.Model.Profile(); !p.Vision {
			const why = "the task has `read: %s`, and the model %s takes no images: %s"
			return unreadablePage(file, fmt.Sprintf(why, r.task.Read, p.Name, visionAdvice))
		}
	}
	return nil
}

// showPages renders the pages that the task shows. It returns nil if there are none.
func (r *run) showPages(ctx context.Context) (*shown, error) {
	pages := r.pagesToShow()
	if len(pages) == 0 {
		return nil, nil
	}
	s := &shown{input: Input{Text: r.files.contents.Text}}
	marks := map[int]string{}
	for n, index := range pages {
		image, err := r.files.picture(ctx, index)
		if err != nil {
			return nil, err
		}
		s.images = append(s.images, image)
		marks[index] = fmt.Sprintf("[This page is image %d.]", n+1)
	}
	if r.task.Read == ReadImages {
		s.input.Text = r.files.prefix() + r.files.doc.WithTranscripts(marks).Text
	}
	return s, nil
}

// picture renders the page with an index, once.
func (open *OpenFiles) picture(ctx context.Context, index int) (Image, error) {
	drawn, done := open.pictures[index]
	if !done {
		var err error
		drawn, err = open.doc.Render(ctx, index)
		if err != nil {
			return Image{}, err
		}
		open.pictures[index] = drawn
	}
	image := undrawn(open.doc.Pages[index])
	image.MediaType = drawn.MediaType
	image.Data = drawn.Data
	return image, nil
}

// undrawn is a page's image without its data, which is enough to reserve a call.
func undrawn(page document.Page) Image {
	return Image{Name: pageName(page), Width: page.Width, Height: page.Height}
}

// Models cut an image into square patches, and most bill a token for each.
const (
	smallestPatch = 16
	usualPatch    = 28

	// enlargedImageTokens covers the models that scale a small image up.
	enlargedImageTokens = 2000
)

func patches(width, height, side int) int64 { return int64(width/side+1) * int64(height/side+1) }

// MostImageTokens is the most that a model is taken to bill for an image, unless its profile says.
func MostImageTokens(width, height int) int64 {
	return max(patches(width, height, smallestPatch), enlargedImageTokens)
}

func usualImageTokens(width, height int) int64 { return patches(width, height, usualPatch) }

// imageInput counts a request's images by the model's own rule, or else by the one given.
func (p Profile) imageInput(req *Request, count func(width, height int) int64) (tokens int64) {
	if p.ImageTokens != nil {
		count = p.ImageTokens
	}
	for _, image := range req.Images {
		tokens += count(image.Width, image.Height)
	}
	return tokens
}

// WithImagesOf returns the profile with what holds for images whichever of the two models answers.
func (p Profile) WithImagesOf(q Profile) Profile {
	p.Vision = p.Vision && q.Vision
	if p.ImageTokens == nil && q.ImageTokens == nil {
		return p
	}
	first := Profile{ImageTokens: p.ImageTokens}
	second := Profile{ImageTokens: q.ImageTokens}
	p.ImageTokens = func(width, height int) int64 {
		one := &Request{Images: []Image{{Width: width, Height: height}}}
		return max(first.imageInput(one, MostImageTokens), second.imageInput(one, MostImageTokens))
	}
	return p
}
