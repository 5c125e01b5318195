-- Gradient descent with momentum (Polyak, 1964; Sutskever and others, 2013), as torch.optim.SGD.
--   lr            the step size
--   momentum      how much of its velocity a variable keeps
--   dampening     the share of each gradient after the first that is left out of the velocity
--   nesterov      step along the velocity that the next step would have; allows no dampening
--   weight_decay  adds this multiple of the variable to its gradient
--   clip_norm, clip_value, maximize  see lib/gradients.lua
local gradients = require("lib.gradients")

local M = {
  defaults = gradients.with_defaults({ lr = 1e-3, momentum = 0, dampening = 0, nesterov = false, weight_decay = 0 }),
}

local function update(v, gradient)
  local options, state = v.options, v.state
  if options.weight_decay ~= 0 then
    gradient = gradient + options.weight_decay * v.value
  end
  if options.momentum ~= 0 then
    local share = state.velocity and 1.0 - options.dampening or 1.0
    state.velocity = state.velocity or gp.zeros_like(v.value)
    state.velocity:set(options.momentum * state.velocity + share * gradient)
    gradient = options.nesterov and gradient + options.momentum * state.velocity or state.velocity
  end
  v.value:set(v.value - options.lr * gradient)
end

function M.step(problem, _, options)
  for v, gradient in gradients.each(problem, options) do
    assert(not v.options.nesterov or v.options.dampening == 0, "'nesterov' needs a 'dampening' of 0")
    update(v, gradient)
  end
end

return M
