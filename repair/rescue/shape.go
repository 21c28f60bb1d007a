package rescue

import "slices"

// shape is one form that a value may take.
type shape struct {
	kinds kind

	// enum holds the strings allowed, and is nil when any is.
	enum *Names

	properties map[string]*options
	names      Names
	required   []string

	// extra describes undeclared members. A map expects them; a closed object has none.
	extra         *options
	isMap, closed bool

	tuple []*options
	items *options

	// sources are the subschemas that the shape was merged from.
	sources []map[string]any
}

// options are the shapes allowed at one place in a value. A fix is made only
// when none of them takes the value as it is.
type options []*shape

var anything = options{{kinds: kindAny}}

func (o options) kinds() (kinds kind) {
	for _, s := range o {
		kinds |= s.kinds
	}
	return kinds
}

// filter returns the shapes that pass. For one or two neighbours it does not allocate.
func (o options) filter(pass func(*shape) bool) options {
	for len(o) > 0 && !pass(o[0]) {
		o = o[1:]
	}
	for len(o) > 1 && !pass(o[len(o)-1]) {
		o = o[:len(o)-1]
	}
	if len(o) <= 2 {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), func(s *shape) bool { return !pass(s) })
}

func (o options) ofKind(k kind) options {
	return o.filter(func(s *shape) bool { return s.kinds&k != 0 })
}

// child joins what each shape allows for one of its children.
func (o options) child(of func(*shape) *options) (joined options) {
	for _, s := range o {
		allowed := of(s)
		if allowed == nil {
			return anything
		}
		if len(o) == 1 {
			return *allowed
		}
		for _, option := range *allowed {
			if !slices.Contains(joined, option) {
				joined = append(joined, option)
			}
		}
	}
	if joined == nil {
		return anything
	}
	return joined
}

func (o options) member(key string) options {
	return o.child(func(s *shape) *options {
		if declared := s.properties[key]; declared != nil {
			return declared
		}
		if s.closed && len(o) > 1 {
			return new(options)
		}
		return s.extra
	})
}

func (o options) item(index int) options {
	return o.child(func(s *shape) *options {
		if index < len(s.tuple) {
			return s.tuple[index]
		}
		return s.items
	})
}

func (o options) declares(key string) bool {
	return slices.ContainsFunc(o, func(s *shape) bool { return s.properties[key] != nil })
}

func (o options) requires(key string) bool {
	return slices.ContainsFunc(o, func(s *shape) bool { return slices.Contains(s.required, key) })
}

// isRecord says whether every object allowed is known by its declared keys.
func (o options) isRecord() bool {
	return !slices.ContainsFunc(o, func(s *shape) bool {
		return s.kinds&kindObject != 0 && (len(s.properties) == 0 || s.isMap && s.required == nil)
	})
}

// isEnumerated says whether the schema itself lists text as a value.
func (o options) isEnumerated(text string) bool {
	return slices.ContainsFunc(o, func(s *shape) bool { return s.enum != nil && s.enum.has(text) })
}

// takesString says whether text is allowed as it is.
func (o options) takesString(text string) bool {
	return slices.ContainsFunc(o, func(s *shape) bool {
		return s.kinds&kindString != 0 && (s.enum == nil || s.enum.has(text))
	})
}

// property returns the one declared key that key spells.
func (o options) property(key string) (string, bool) {
	if o.declares(key) {
		return key, true
	}
	return o.agree(func(s *shape) (string, bool) {
		name, ok := s.names.Find(key)
		return name, ok && (!s.isMap || slices.Contains(s.required, name))
	})
}

// enumMember returns the one member of an enum that text spells.
func (o options) enumMember(text string) (string, bool) {
	return o.agree(func(s *shape) (string, bool) {
		if s.enum == nil {
			return "", false
		}
		return s.enum.Find(text)
	})
}

// agree returns the name that the shapes find, if they find just one.
func (o options) agree(find func(*shape) (string, bool)) (name string, found bool) {
	for _, s := range o {
		if candidate, ok := find(s); ok {
			if found && candidate != name {
				return "", false
			}
			name, found = candidate, true
		}
	}
	return name, found
}

// branches narrows a union to the shapes that an object could be meant for.
func (o options) branches(object *node) options {
	o = o.ofKind(kindObject)
	if len(o) < 2 {
		return o
	}
	if likely := o.filter(func(s *shape) bool { return s.couldBe(object) }); len(likely) > 0 {
		return likely
	}
	return o
}

// couldBe judges an object by its keys and its tags, however they are spelt.
func (s *shape) couldBe(object *node) bool {
	missing := slices.Clone(s.required)
	for child := range object.children() {
		name, declared := s.names.Find(child.key)
		switch {
		case !declared && s.closed:
			return false
		case !declared:
			name = child.key
		case child.kind == kindString && !s.properties[name].couldTake(child.text):
			return false
		}
		missing = slices.DeleteFunc(missing, func(key string) bool { return key == name })
	}
	return len(missing) == 0
}

func (o options) couldTake(text string) bool {
	_, member := o.enumMember(text)
	return member || o.takesString(text) || o.kinds()&kindString == 0
}
