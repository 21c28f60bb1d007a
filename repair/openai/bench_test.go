package openai_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/repair/openai"
)

// BenchmarkCall compares a call with a plain go-openai one, for a 1.2 KB schema and a 0.6 KB reply.
func BenchmarkCall(b *testing.B) {
	var properties, values []string
	for i := range 20 {
		properties = append(properties, fmt.Sprintf(`"field_%02d":{"type":"string","description":"A line of text"}`, i))
		values = append(values, fmt.Sprintf(`"field_%02d":"Widget, size %02[1]d"`, i))
	}
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`
	base := cannedServer(b, fmt.Sprintf(`{"id":"c1","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,`+
		`"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":700,"completion_tokens":200,"total_tokens":900}}`, "{"+strings.Join(values, ",")+"}"))

	for _, size := range []int{200, 1500, 1 << 20} {
		const line = "2 x Widget, large, at 14.50 each, delivered Monday\n"
		req := request(schema, strings.Repeat(line, size/len(line)+1))
		for _, dialect := range []string{"generic", "openai"} {
			b.Run(fmt.Sprintf("%d/%s", size, dialect), func(b *testing.B) {
				m := build(b, openai.Config{BaseURL: base, APIKey: "the-key", Dialect: dialect})
				inParallel(b, func() error {
					_, err := m.Complete(b.Context(), req)
					return err
				})
			})
		}
		b.Run(fmt.Sprintf("%d/plain", size), func(b *testing.B) {
			cfg := goopenai.DefaultConfig("the-key")
			cfg.BaseURL = base
			cfg.HTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}}
			client := goopenai.NewClientWithConfig(cfg)
			plain := goopenai.ChatCompletionRequest{
				Model:    "small",
				Messages: []goopenai.ChatCompletionMessage{{Role: "system", Content: "Extract."}, {Role: "user", Content: req.Messages[1].Text}},
				ResponseFormat: &goopenai.ChatCompletionResponseFormat{
					Type: "json_schema", JSONSchema: &goopenai.ChatCompletionResponseFormatJSONSchema{Name: "place", Schema: json.RawMessage(schema)},
				},
			}
			inParallel(b, func() error {
				_, err := client.CreateChatCompletion(b.Context(), plain)
				return err
			})
		})
	}
}

func inParallel(b *testing.B, call func() error) {
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// cannedServer answers every request with body. Unlike net/http's server, it adds little to the figures.
func cannedServer(b *testing.B, body string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	response := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn, response)
		}
	}()
	return "http://" + listener.Addr().String() + "/v1"
}

func answer(conn net.Conn, response []byte) {
	defer conn.Close()
	in, length := bufio.NewReaderSize(conn, 16<<10), 0
	for line, err := in.ReadSlice('\n'); err == nil; line, err = in.ReadSlice('\n') {
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		if len(line) == len("\r\n") {
			_, _ = in.Discard(length) // a failure ends the next read
			_, _ = conn.Write(response)
		}
	}
}
