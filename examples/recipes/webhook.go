// Package recipes has what docs/streams.md suggests copying to take results elsewhere.
package recipes

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
)

// Webhook posts each of a task's results to url, until one is refused. The next call goes on with that one.
func Webhook(ctx context.Context, c *client.Client, task, url string) error {
	web := &http.Client{Timeout: time.Minute}
	return c.Results(ctx, "webhook-"+task, task, func(ctx context.Context, o *wire.Outcome) error {
		body, err := wire.Encode(o)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Idempotency-Key", fmt.Sprint(o.Task, ".", o.Key, ".", o.Time.UnixMilli()))
		response, err := web.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("the webhook answers %s", response.Status)
		}
		return nil
	})
}
