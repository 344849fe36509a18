package auto

import (
	"cmp"

	"branchflip/internal/model"
)

// DefaultTokenBudget holds for a model that has no budget of its own.
const DefaultTokenBudget = 300_000

// leastTokens pay for one short request with its longest reply.
const leastTokens = 10_000

// allowance returns the model for the job in a directory, with a share of what is left of the budgets.
// A job counts what it has spent in earlier runs, so that is added. It is false if nothing can be asked.
func (r *run) allowance(dir string, share float64) (model.Config, bool) {
	if r.Model == nil || r.modelErr != nil {
		return model.Config{}, false
	}
	config, own, all := *r.Model, r.record.Spending[r.relative(dir)], r.record.Spent
	if config.CostBudget > 0 {
		if config.CostBudget <= all.Cost {
			return config, false
		}
		config.CostBudget = own.Cost + share*(config.CostBudget-all.Cost)
		if config.TokenBudget == 0 {
			return config, true
		}
	}
	left := cmp.Or(config.TokenBudget, DefaultTokenBudget) - all.Tokens
	config.TokenBudget = own.Tokens + max(int(share*float64(left)), leastTokens)
	return config, left >= leastTokens
}

// spend notes what the job in a directory has spent, in all runs together.
func (r *run) spend(dir string, spent model.Spend) {
	if spent == (model.Spend{}) {
		return
	} else if r.record.Spending == nil {
		r.record.Spending = map[string]model.Spend{}
	}
	before := r.record.Spending[r.relative(dir)]
	r.answered = r.answered || spent.Tokens > before.Tokens
	r.record.Spent.Tokens += spent.Tokens - before.Tokens
	r.record.Spent.Cost += spent.Cost - before.Cost
	r.record.Spending[r.relative(dir)] = spent
}
