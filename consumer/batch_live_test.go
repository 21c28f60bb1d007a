package consumer_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
)

// The server must need no key, and finish a small batch within a minute.
func TestBatchesAtARealServer(t *testing.T) {
	url := os.Getenv("EMEND_TEST_BATCH_URL")
	if url == "" {
		t.Skip("set EMEND_TEST_BATCH_URL and EMEND_TEST_BATCH_MODEL")
	}
	const jobs = 6
	r := newBatchRig(t, echo)
	r.model.BaseURL = url
	r.model.Model = os.Getenv("EMEND_TEST_BATCH_MODEL")
	r.model.Batch.Gather = budget.Duration(time.Second)
	r.model.Batch.Poll = budget.Duration(500 * time.Millisecond)
	for i := range jobs {
		r.send("count", job(strconv.Itoa(i), fmt.Sprintf("There are %d sheep.", i)))
	}

	// The first worker leaves its batch to a second one.
	w := r.start(consumer.Config{})
	r.awaitRunning()
	w.stop()
	r.must(w.wait())
	r.start(consumer.Config{})
	for i := range jobs {
		o := r.outcomeAt("count", wire.Key(strconv.Itoa(i)))
		t.Logf("job %d: %s after %d attempts, %d tokens", i, o.Status, o.Attempts, o.Usage.Tokens())
		if string(o.Value) != number(i) || o.History[0].Usage.Tier != budget.Batch || o.Usage.UnconfirmedTokens > 0 {
			t.Errorf("job %d has the value %s and the usage %+v", i, o.Value, o.Usage)
		}
	}
	r.cleanedUp()

	config := goopenai.DefaultConfig("")
	config.BaseURL = url
	list, err := goopenai.NewClientWithConfig(config).ListFiles(r.Context())
	r.must(err)
	for _, file := range list.Files {
		if strings.HasPrefix(file.FileName, "emend-") || strings.HasPrefix(file.FileName, "batch") {
			t.Errorf("the server still has %s", file.FileName)
		}
	}
}
