package openai

import "regexp"

// traits are what a model's name and config say of it before any call.
type traits struct {
	// reasoning says that the model spends output tokens on thinking.
	reasoning bool

	// uncappedReasoning says that the output cap leaves that thinking out.
	uncappedReasoning bool

	// refusesMaxTokens says that the model takes only max_completion_tokens, whoever serves it.
	refusesMaxTokens bool

	// refusesTemperature says that the model takes none, and loopsWhenCold that it can loop at zero.
	refusesTemperature, loopsWhenCold bool

	// openAIVocabulary says that the model counts tokens as OpenAI's do.
	openAIVocabulary bool

	// vision says that the model takes images, and imageTokens, unless nil, how it bills them.
	vision      bool
	imageTokens func(width, height int) int64
}

var (
	openAIReasoners = regexp.MustCompile(`(?i)(^|[/:])(o[134]($|[-:])|gpt-[56])`)
	otherReasoners  = regexp.MustCompile(
		`(?i)deepseek-(r1|reasoner|v4)|gemini-(2\.5|3)|gpt-oss|magistral|qwen3|qwq|thinking`)
	grokReasoners = regexp.MustCompile(`(?i)grok-(3-mini|[4-9]|code)`)
	nonReasoners  = regexp.MustCompile(`(?i)non-reasoning`)
	openAIModels  = regexp.MustCompile(`(?i)(^|[/:])(o[134]($|[-:])|(chat)?gpt-)`)
	newerGemini   = regexp.MustCompile(`(?i)gemini-[3-9]`)
)

func traitsOf(cfg Config, d *dialect) traits {
	byOpenAI := openAIReasoners.MatchString(cfg.Model)
	byXAI := grokReasoners.MatchString(cfg.Model) || d == xAI
	reasoning := (byOpenAI || byXAI || otherReasoners.MatchString(cfg.Model)) && !nonReasoners.MatchString(cfg.Model)
	if cfg.Reasoning != nil {
		reasoning = *cfg.Reasoning
	}
	return traits{
		reasoning:          reasoning,
		uncappedReasoning:  reasoning && byXAI,
		refusesMaxTokens:   byOpenAI,
		refusesTemperature: reasoning && (byOpenAI || d == openAI || d == azure),
		openAIVocabulary:   openAIModels.MatchString(cfg.Model) || d == openAI,
		vision:             cfg.takesImages(),
		imageTokens:        imageTokens(cfg.Model),
		loopsWhenCold:      newerGemini.MatchString(cfg.Model),
	}
}
