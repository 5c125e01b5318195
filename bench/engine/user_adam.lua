-- Adam as a user would write it from the paper, with no thought for speed.
local M = { defaults = { lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8 } }

function M.step(problem, _, options)
  problem:evaluate()
  local t = problem.step + 1
  for _, v in ipairs(problem.variables) do
    v.state.m = v.state.m or gp.zeros_like(v.value)
    v.state.v = v.state.v or gp.zeros_like(v.value)
    v.state.m:set(options.beta1 * v.state.m + (1 - options.beta1) * v.grad)
    v.state.v:set(options.beta2 * v.state.v + (1 - options.beta2) * v.grad ^ 2)
    local m_hat = v.state.m / (1 - options.beta1 ^ t)
    local v_hat = v.state.v / (1 - options.beta2 ^ t)
    v.value:set(v.value - options.lr * m_hat / (gp.sqrt(v_hat) + options.eps))
  end
end

return M
