package ecma

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	tests := []struct {
		expr, yes, no string
		linear        bool
	}{
		{`^\d+$`, "12", "12\n", true},
		{`^\w$`, "_", "é", true},
		{`^\s$`, "\u00a0", "\u0085", true},
		{`^[\S]$`, "\u0085", "\ufeff", true},
		{`^.$`, "😀", "\r", true},
		{`^[^]$`, "\n", "", true},
		{`^\u00e9\u{1F600}\uD83D\uDE00$`, "é😀😀", "é", true},
		{`^[\w-.]+\@\_$`, "a-.@_", ",@_", true},
		{`^[[:alpha:]]$`, "a", "1", true},
		{`(?i)\A(?P<x>a)\Z`, "A", "A\n", true},
		{`^(?:(?s)a.b)$`, "a\nb", "ab", false},
		{`^(?!^[-+.]*$)[+-]?0*\d*\.?\d{0,2}0*$`, "-1.50", "-.", false},
		{`^(?=a)[\w-.]+\-{x}]$`, "a.-{x}]", "a,-{x}]", false},
		{`^(a)\1$`, "aa", "a\x01", false},
		{`^\cJ\p{Script=Greek}$`, "\nα", "\na", false},
		{`^(?=.)\p{Extended_Pictographic}+$`, "😀", "a", false},
		{`^a{2000}$`, strings.Repeat("a", 2000), "a", false},
		{`^(a|b)*$`, strings.Repeat("ab", 5000), strings.Repeat("ab", 5000) + "c", true},
		{`^(?!c)(a|b)*$`, strings.Repeat("ab", 50_000), "c", false},
	}
	for _, tt := range tests {
		t.Run(tt.expr, func(t *testing.T) {
			re, err := Compile(tt.expr)
			if err != nil {
				t.Fatal(err)
			}
			yes, yesErr := re.Match(tt.yes)
			no, noErr := re.Match(tt.no)
			if !yes || no || yesErr != nil || noErr != nil || re.Linear() != tt.linear {
				t.Errorf("got %t, %v and %t, %v; linear = %t", yes, yesErr, no, noErr, re.Linear())
			}
		})
	}
}

func TestRefusesInvalidExpressions(t *testing.T) {
	deep := strings.Repeat("(", 10_000) + "(?=a)" + strings.Repeat(")*", 10_000)
	for _, expr := range []string{deep, `(`, `[a`, `a\`, `\Qa\E`, `\a`, `[z-a]`, `*`, `(?=a)[[:alpha:]]`, strings.Repeat("a", MaxLength+1)} {
		if _, err := Compile(expr); err == nil {
			t.Errorf("%.20s compiled", expr)
		}
	}
}

func TestCostlyMatchHasNoAnswer(t *testing.T) {
	for expr, text := range map[string]string{`^(?=(a|aa)+$)`: strings.Repeat("a", 80) + "!", `[ab]{900}[cd]`: strings.Repeat("a", 16<<20)} {
		t.Run(expr, func(t *testing.T) {
			t.Parallel()
			re, err := Compile(expr)
			if err != nil {
				t.Fatal(err)
			}
			if matched, err := re.Match(text); matched || !errors.Is(err, ErrTooCostly) {
				t.Errorf("got %t, %v", matched, err)
			}
		})
	}
}

func TestEnginesAgree(t *testing.T) {
	pieces := strings.Fields(`a b é - . ^ $ | * + ? {2} ( ) (?: [ [^ ] [] [^] \s \S \d \D \w \W \b \B \n \. \- \u00e9 \x41 \p{L} [\s\d] [^\S] [\s-a] [\b]`)
	letters := []rune("abAé1-. _\n\r\v\b\u00a0\u2028\ufeff\u0085😀]")
	random := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for range 5000 {
		var expr string
		for range 1 + random.IntN(6) {
			expr += pieces[random.IntN(len(pieces))]
		}
		ours, err := Compile(expr)
		strict, strictErr := compileStrict(expr)
		if strictErr != nil {
			continue
		}
		if err != nil {
			t.Fatalf("%s: %v", expr, err)
		}
		for range 20 {
			text := make([]rune, random.IntN(4))
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			got, _ := ours.Match(string(text))
			if want, _ := strict.MatchRunes(text); got != want {
				t.Fatalf("%s on %q: got %t", expr, string(text), got)
			}
			compared++
		}
	}
	if compared < 20_000 {
		t.Errorf("only %d comparisons", compared)
	}
}
