package format

import (
	"net/mail"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

var isScheme = shape(`[a-zA-Z][a-zA-Z\d+.-]*`)

// reference checks which characters stand in each part of a URI reference.
func reference(extra string) func(string) bool {
	char := func(more string) string { return `([\w.~!$&'()*+,;=` + extra + more + `-]|` + escaped + `)` }
	authority := `//(` + char(":") + `*@)?(\[[\w:.]+\]|` + char("") + `*)(:\d*)?`
	rest := char(":@/?") + `*`
	afterScheme := shape(`(` + authority + `([/?]` + rest + `)?|/?(` + char(":@?") + rest + `)?)(#` + rest + `)?`)
	return func(s string) bool {
		if scheme, after, ok := strings.Cut(s, ":"); ok && isScheme(scheme) {
			s = after
		}
		return afterScheme(s)
	}
}

func withColon(s string) bool    { return strings.Contains(s, ":") }
func withoutColon(s string) bool { return !withColon(s) }

// parsePrefix reads an address alone as a network of one, as Python does.
func parsePrefix(s string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(s); err == nil {
		return addr.Prefix(addr.BitLen())
	}
	return netip.ParsePrefix(s)
}

func isIPInterface(s string) bool {
	_, err := parsePrefix(s)
	return err == nil
}

func isIPNetwork(s string) bool {
	prefix, err := parsePrefix(s)
	return err == nil && prefix == prefix.Masked()
}

func isIPv4(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Is4()
}

func isHostname(s string) bool {
	if !Lenient("hostname")(s) || strings.HasSuffix(s, ".") || strings.Contains(s, ".-") {
		return false
	}
	lower := strings.ToLower(s)
	return !strings.Contains(lower, "xn--") || isInternationalHostname(lower)
}

var wideDots = strings.NewReplacer("。", ".", "．", ".", "｡", ".")

func isInternationalHostname(s string) bool {
	const maxBytes = 4 * 253
	s = wideDots.Replace(s)
	if len(s) > maxBytes || strings.HasSuffix(s, ".") {
		return false
	}
	_, err := idna.Registration.ToASCII(strings.ToLower(s))
	return err == nil
}

var isASCIIMailbox = shape(`([!#-'*-~]+|"[ -~]*")@[!-~]+`)

func isEmail(s string) bool {
	return Lenient("email")(s) && isASCIIMailbox(s) && s[0] != '<'
}

func isInternationalEmail(s string) bool {
	if isEmail(s) {
		return true
	}
	address, err := mail.ParseAddress(s)
	return err == nil && address.Address == s && isInternationalHostname(s[strings.LastIndexByte(s, '@')+1:])
}

func isNamedEmail(s string) bool {
	address, err := mail.ParseAddress(s)
	return err == nil && isInternationalEmail(address.Address)
}
