package openai

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/emend/emend/budget"
)

const tierField = "service_tier"

func (c Config) validateTier() error {
	if c.Tier != budget.Standard && !c.Tier.Discounted() {
		return fmt.Errorf("tier is %q; want standard, flex or batch", c.Tier)
	}
	if _, isSet := c.ExtraBody[tierField]; isSet && c.Tier != budget.Standard {
		return errors.New("give tier or extra_body." + tierField + ", not both")
	}
	return nil
}

// checkFlex refuses a tier that the provider would ignore, or turn down on every call.
func (c Config) checkFlex(d *dialect) error {
	if c.Tier == budget.Flex && !d.hasFlex {
		return fmt.Errorf("tier is flex, which %s does not have", d.name)
	}
	return nil
}

func defaultCallTimeout(tier budget.Tier) time.Duration {
	if tier == budget.Flex {
		return 15 * time.Minute // beyond the provider's own limit, whose answer is more use than a cut connection
	}
	return 10 * time.Minute
}

// flexSigns come before the [signs] of any call. A lack of capacity has the status of a rate limit, and at times
// its code too.
var flexSigns = []sign{
	newSign(causeNoCapacity, []int{http.StatusTooManyRequests, http.StatusServiceUnavailable},
		`(resource|flex).unavailable`, `sufficient resources`, `currently processing too many requests`,
		`flex.{0,60}capacity`, `capacity.{0,60}flex`),
	newSign(causeNoFlex, []int{http.StatusBadRequest, http.StatusUnprocessableEntity},
		`service.tier`, `flex.{0,20}not (available|supported)`),
}

// flexCause names a failure that is peculiar to the flex tier, or else is "".
func (c *call) flexCause(status int, r reading) string {
	switch {
	case c.uses&flexTier == 0:
		return ""
	case status == groqAtCapacity, status == http.StatusServiceUnavailable && c.dialect == gemini:
		return causeNoCapacity
	}
	return r.signCause(flexSigns, status)
}

// servedTier is the tier whose price applies to a completion. A provider may serve a flex call
// otherwise, and a gateway may drop the field, so only the response's own word earns the discount.
func (c *call) servedTier(answer *completion) budget.Tier {
	saysFlex := strings.EqualFold(string(answer.Tier), string(budget.Flex))
	if saysFlex && c.uses&flexTier != 0 && !c.dialect.flexAtListPrice {
		return budget.Flex
	}
	return ""
}
