-- Adam (Kingma and Ba, 2015), as torch.optim.Adam.
--   lr            the step size
--   betas         how slowly the mean and the mean square of the gradient forget
--   eps           added to the root mean square
--   weight_decay  adds this multiple of the variable to its gradient
--   amsgrad       divide by the largest mean square so far (Reddi, Kale and Kumar, 2018)
--   decoupled_weight_decay  shrink the variable itself instead, as adamw does
--   clip_norm, clip_value, maximize  see lib/gradients.lua
local gradients = require("lib.gradients")

local M = {
  defaults = gradients.with_defaults({
    lr = 1e-3, betas = { 0.9, 0.999 }, eps = 1e-8, weight_decay = 0, amsgrad = false, decoupled_weight_decay = false,
  }),
}

local function update(v, gradient, count)
  local options, state, x = v.options, v.state, v.value
  local beta1, beta2 = options.betas[1], options.betas[2]
  if options.weight_decay ~= 0 and options.decoupled_weight_decay then
    x = x * (1 - options.lr * options.weight_decay)
  elseif options.weight_decay ~= 0 then
    gradient = gradient + options.weight_decay * x
  end

  state.mean = state.mean or gp.zeros_like(x)
  state.square = state.square or gp.zeros_like(x)
  state.mean:set(state.mean + (1 - beta1) * (gradient - state.mean))
  state.square:set(beta2 * state.square + (1 - beta2) * gradient * gradient)
  local square = state.square
  if options.amsgrad then
    state.largest = state.largest or gp.zeros_like(x)
    square = state.largest:set(gp.maximum(state.largest, square))
  end

  local spread = gp.sqrt(square) * (1 - beta2 ^ count) ^ -0.5 + options.eps
  v.value:set(x - options.lr / (1 - beta1 ^ count) * state.mean / spread)
end

function M.step(problem, _, options)
  for v, gradient in gradients.each(problem, options) do
    local betas = v.options.betas
    assert(#betas == 2 and betas[1] >= 0 and betas[1] < 1 and betas[2] >= 0 and betas[2] < 1,
      "'betas' must be two numbers from 0 up to, but not including, 1")
    update(v, gradient, problem.step + 1)
  end
end

return M
