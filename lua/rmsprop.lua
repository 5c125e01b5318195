-- RMSprop (Tieleman and Hinton, 2012; centred as in Graves, 2013), as torch.optim.RMSprop.
--   lr            the step size
--   alpha         how slowly the mean square of the gradient forgets
--   eps           added to the root mean square
--   momentum      how much of its velocity a variable keeps
--   centered      divide by the gradient's standard deviation instead
--   weight_decay  adds this multiple of the variable to its gradient
--   clip_norm, clip_value, maximize  see lib/gradients.lua
local gradients = require("lib.gradients")

local M = {
  defaults = gradients.with_defaults({
    lr = 1e-2, alpha = 0.99, eps = 1e-8, momentum = 0, centered = false, weight_decay = 0,
  }),
}

local function update(v, gradient)
  local options, state, x = v.options, v.state, v.value
  if options.weight_decay ~= 0 then
    gradient = gradient + options.weight_decay * x
  end
  state.square = state.square or gp.zeros_like(x)
  local square = state.square:set(options.alpha * state.square + (1 - options.alpha) * gradient * gradient)
  if options.centered then
    state.mean = state.mean or gp.zeros_like(x)
    state.mean:set(state.mean + (1 - options.alpha) * (gradient - state.mean))
    square = gp.relu(square - state.mean * state.mean) -- rounding makes it negative under a steady gradient
  end
  local direction = gradient / (gp.sqrt(square) + options.eps)
  if options.momentum ~= 0 then
    state.velocity = state.velocity or gp.zeros_like(x)
    direction = state.velocity:set(options.momentum * state.velocity + direction)
  end
  x:set(x - options.lr * direction)
end

function M.step(problem, _, options)
  for v, gradient in gradients.each(problem, options) do
    update(v, gradient)
  end
end

return M
