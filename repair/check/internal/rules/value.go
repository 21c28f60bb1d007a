package rules

import (
	stdjson "encoding/json"
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// fromJSON converts decoded JSON for CEL.
func fromJSON(data any) ref.Val {
	switch data := data.(type) {
	case string:
		return types.String(data)
	case stdjson.Number:
		return parseNumber(string(data))
	case []any:
		items := make([]ref.Val, len(data))
		for i, item := range data {
			items[i] = fromJSON(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case map[string]any:
		members := make(map[string]any, len(data))
		for key, member := range data {
			members[key] = fromJSON(member)
		}
		return types.NewStringInterfaceMap(types.DefaultTypeAdapter, members)
	}
	return types.DefaultTypeAdapter.NativeToValue(data)
}

// toJSON is the reverse of fromJSON. Times and durations become their text.
func toJSON(v ref.Val) (data any, err error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(v), nil
	case types.Int, types.Uint, number:
		return stdjson.Number(v.ConvertToType(types.StringType).(types.String)), nil
	case traits.Lister:
		items := []any{}
		for it := v.Iterator(); err == nil && it.HasNext() == types.True; {
			data, err = toJSON(it.Next())
			items = append(items, data)
		}
		return items, err
	case traits.Mapper:
		members := map[string]any{}
		for it := v.Iterator(); err == nil && it.HasNext() == types.True; {
			key := it.Next()
			members[fmt.Sprint(key)], err = toJSON(v.Get(key))
		}
		return members, err
	}
	if text, ok := v.ConvertToType(types.StringType).(types.String); ok {
		return string(text), nil
	}
	return nil, fmt.Errorf("a value of type %s is not JSON", v.Type().TypeName())
}

// marshal sorts keys, so that equal values are always the same text.
func marshal(data any) (stdjson.RawMessage, error) {
	return json.Marshal(data, json.Deterministic(true), json.WithMarshalers(
		json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return jsontext.Value(n), nil })))
}
