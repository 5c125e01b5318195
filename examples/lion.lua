-- Lion (Chen and others, 2023): a step of fixed size, along the sign of a blend of the gradient and its mean.
local M = { defaults = { lr = 1e-4, beta1 = 0.9, beta2 = 0.99, weight_decay = 0 } }

function M.step(problem)
  problem:evaluate()
  for _, v in ipairs(problem.variables) do
    local options = v.options
    v.state.mean = v.state.mean or gp.zeros_like(v.value)
    local direction = gp.sign(options.beta1 * v.state.mean + (1 - options.beta1) * v.grad)
    v.value:set(v.value - options.lr * (direction + options.weight_decay * v.value))
    v.state.mean:set(options.beta2 * v.state.mean + (1 - options.beta2) * v.grad)
  end
end

return M
