package openai

import (
	"regexp"

	"github.com/emend/emend/repair"
)

var (
	visionModels = regexp.MustCompile(`(?i)(^|[/:.])(gpt-(4o|4\.1|4-turbo$|[56])|o[34]($|-2)|o4-mini|claude-|gemini-)|` +
		`vision|pixtral|llava|[-.\d]vl\b|vlm\b`)
	blindVariants = regexp.MustCompile(`(?i)audio|realtime|search|transcribe|tts|embedding|claude-(2|3-5-haiku)`)

	dearTileModels = regexp.MustCompile(`(?i)(^|[/:])gpt-4o-mini`)
	tileModels     = regexp.MustCompile(`(?i)(^|[/:])gpt-4(o|\.1)($|-2)`)
)

func seesByName(model string) bool {
	return visionModels.MatchString(model) && !blindVariants.MatchString(model)
}

func (cfg Config) takesImages() bool {
	if cfg.Vision != nil {
		return *cfg.Vision
	}
	return seesByName(cfg.Model)
}

// imageTokens returns the rule by which a model bills an image, or nil if that is not known.
func imageTokens(model string) func(width, height int) int64 {
	switch {
	case dearTileModels.MatchString(model):
		return func(width, height int) int64 { return 2833 + 5667*tiles(width, height) }
	case tileModels.MatchString(model):
		return func(width, height int) int64 { return 85 + 170*tiles(width, height) }
	}
	return nil
}

// tiles counts the squares of 512 pixels in an image that is scaled down to
// a longer side of at most 2,048 and a shorter one of at most 768.
func tiles(width, height int) int64 {
	const tile, longest, shortest = 512, 2048, 768
	long, short := max(width, height, 1), max(min(width, height), 1)
	if long > longest {
		short = divideUp(short*longest, long)
		long = longest
	}
	if short > shortest {
		long = divideUp(long*shortest, short)
		short = shortest
	}
	return int64(divideUp(long, tile) * divideUp(short, tile))
}

func divideUp(a, b int) int { return (a + b - 1) / b }

// mostImageInput is the most of a model's context that the call's images take.
func (c *call) mostImageInput() (tokens int64) {
	for _, image := range c.req.Images {
		tokens += repair.MostImageTokens(image.Width, image.Height)
	}
	return tokens
}
