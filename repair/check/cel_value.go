package check

import (
	stdjson "encoding/json"
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// celValue converts decoded JSON for CEL.
func celValue(data any) ref.Val {
	switch data := data.(type) {
	case stdjson.Number:
		return celParse(string(data))
	case []any:
		items := make([]ref.Val, len(data))
		for i, item := range data {
			items[i] = celValue(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case map[string]any:
		members := make(map[string]any, len(data))
		for key, member := range data {
			members[key] = celValue(member)
		}
		return types.NewStringInterfaceMap(types.DefaultTypeAdapter, members)
	}
	return types.DefaultTypeAdapter.NativeToValue(data)
}

// celData is the reverse of celValue. Times and durations become their text.
func celData(v ref.Val) (data any, err error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(v), nil
	case types.Int, types.Uint, celNumber:
		return stdjson.Number(v.ConvertToType(types.StringType).(types.String)), nil
	case traits.Lister:
		items := []any{}
		for it := v.Iterator(); err == nil && it.HasNext() == types.True; {
			data, err = celData(it.Next())
			items = append(items, data)
		}
		return items, err
	case traits.Mapper:
		members := map[string]any{}
		for it := v.Iterator(); err == nil && it.HasNext() == types.True; {
			key := it.Next()
			members[fmt.Sprint(key)], err = celData(v.Get(key))
		}
		return members, err
	}
	if text, ok := v.ConvertToType(types.StringType).(types.String); ok {
		return string(text), nil
	}
	return nil, fmt.Errorf("a value of type %s is not JSON", v.Type().TypeName())
}

// celMarshal sorts keys, so that equal values are always the same text.
func celMarshal(data any) (stdjson.RawMessage, error) {
	return json.Marshal(data, json.Deterministic(true), json.WithMarshalers(
		json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return jsontext.Value(n), nil })))
}
