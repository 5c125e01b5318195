-- Minimises the stage's smooth loss plus weight * TV(image), by the primal-dual method of Condat (2013) and Vu (2013).
-- The variation is not smoothed: its dual, a field of vectors no longer than the weight, is the optimiser's state.
--   weight     of the isotropic total variation
--   lipschitz  of the loss's gradient
--   sigma      the dual step
local M = { defaults = { weight = 0.1, lipschitz = 1, sigma = 2 } }

-- Forward differences that wrap round, as [2, H, W].
local function differences(x)
  return gp.stack({ gp.roll(x, -1, { axis = 0 }) - x, gp.roll(x, -1, { axis = 1 }) - x })
end

local function differences_transposed(field)
  local down, across = gp.take(field, 0, { axis = 0 }), gp.take(field, 1, { axis = 0 })
  return gp.roll(down, 1, { axis = 0 }) - down + gp.roll(across, 1, { axis = 1 }) - across
end

function M.step(problem, state, options)
  local loss, image = problem:evaluate(), problem.variables[1]
  local x, tau = image.value, 1 / (options.lipschitz + 8 * options.sigma) -- 8 bounds the differences' squared norm
  local slopes = differences(x)
  state.dual = state.dual or gp.zeros_like(slopes)
  problem:log("objective", loss + options.weight * gp.sum(gp.norm(slopes, { axis = 0 })))

  local moved = x - tau * (image.grad + differences_transposed(state.dual))
  local dual = state.dual + options.sigma * differences(2 * moved - x)
  state.dual:set(dual / gp.maximum(gp.norm(dual, { axis = 0 }) / options.weight, 1))
  x:set(moved)
end

return M
