package openai

import (
	"errors"
	"fmt"
	"strings"

	"github.com/emend/emend/budget"
)

const tierField = "service_tier"

func (c Config) validateTier() error {
	if c.Tier != budget.Standard && c.Tier != budget.Flex {
		return fmt.Errorf("tier is %q; want standard or flex", c.Tier)
	}
	if _, isSet := c.ExtraBody[tierField]; isSet && c.Tier != budget.Standard {
		return errors.New("give tier or extra_body." + tierField + ", not both")
	}
	return nil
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
