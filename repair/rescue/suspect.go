package rescue

import (
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
)

// Suspects says whether a reply that is valid as it stands should go through
// [JSON] all the same, because it may not mean what it says. It is quick.
func (g *Guide) Suspects(reply string, data any) bool {
	object, _ := data.(map[string]any)
	return escapesIn(reply)&(escapeLaTeX|escapeShort|escapeForeign) != 0 ||
		g.root.suspects(data) || isSubset(object, g.keywords)
}

// isSubset says whether part has members, and all of them are in whole.
func isSubset(part, whole map[string]any) bool {
	for key, value := range part {
		if other, ok := whole[key]; !ok || !jsonvalue.Equal(value, other) {
			return false
		}
	}
	return len(part) > 0
}

func (o options) suspects(data any) bool {
	switch k := kindOf(data); k {
	case kindFloat:
		return slices.ContainsFunc(o, func(s *shape) bool { return s.kinds&kindNumber == kindInteger })
	case kindString:
		return checkString(data.(string)) != nil
	case kindArray:
		o = o.ofKind(k)
		for i, item := range data.([]any) {
			if o.item(i).suspects(item) {
				return true
			}
		}
	case kindObject:
		return o.ofKind(k).suspectsObject(data.(map[string]any))
	}
	return false
}

func (o options) suspectsObject(object map[string]any) bool {
	known := false
	for key, value := range object {
		name, declared := o.property(key)
		isMiscased := declared && name != key
		mayWrap := !declared && (key == "properties" || key == "arguments" || key == "parameters")
		if isMiscased || mayWrap || hasControl(key) || o.member(key).suspects(value) {
			return true
		}
		known = known || declared
	}
	return !known && len(object) > 0 && o.isRecord()
}
