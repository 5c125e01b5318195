-- Non-linear conjugate gradients (Polak and Ribière, 1969, kept non-negative as by Gilbert and Nocedal, 1992) with a
-- strong-Wolfe line search, projected onto the bounds. It keeps far fewer copies of the variables than lbfgs.
--   tolerance_grad, tolerance_change, max_trials  see lib/descent.lua
local descent = require("lib.descent")
local vectors = require("lib.vectors")

local M = { defaults = descent.with_defaults({}) }

local method = { curvature = 0.1 }

function method.direction(problem, last, here)
  here.downhill = descent.downhill(problem)
  if not last.direction then
    return here.downhill
  end
  local change = vectors.dot(here.downhill, vectors.subtract(here.downhill, last.downhill))
  return descent.feasible(problem, vectors.add(here.downhill, gp.relu(change / last.norm ^ 2), last.direction))
end

-- Expects the same first-order gain as the last step had; with none, moves a distance of 1.
function method.first_step(last, slope)
  return last.gain and last.gain / slope or (-slope) ^ -0.5
end

function method.learn(_, last, here, step)
  last.direction, last.downhill, last.norm, last.gain = here.direction, here.downhill, here.norm, step * here.slope
end

function M.step(problem, state, options)
  descent.step(problem, state, options, method)
end

return M
