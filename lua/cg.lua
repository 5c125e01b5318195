-- Non-linear conjugate gradients (Polak and Ribière, 1969, kept non-negative as by Gilbert and Nocedal, 1992) with a
-- strong-Wolfe line search, projected onto the bounds. It keeps far fewer copies of the variables than lbfgs.
--   tolerance_grad, tolerance_change, max_trials  see lib/descent.lua
local descent = require("lib.descent")
local vectors = require("lib.vectors")

local M = { defaults = descent.with_defaults({}) }

local method = { curvature = 0.1 }

function method.begin()
  return {}
end

function method.forget(last)
  local direction = last.direction
  last.direction, last.downhill, last.gain = nil, nil, nil
  return direction ~= nil
end

function method.direction(problem, last, here)
  here.downhill = descent.downhill(problem)
  if not last.direction then
    return here.downhill
  end
  local change = vectors.total(vectors.dot(here.downhill, vectors.subtract(here.downhill, last.downhill)))
  return descent.feasible(problem, vectors.add(here.downhill, math.max(change / last.norm ^ 2, 0.0), last.direction))
end

-- Expects the same first-order gain as the last step had; with none, moves a distance of 1.
function method.first_step(last, slope)
  slope = vectors.total(slope)
  if slope < 0 and slope > -math.huge then
    return last.gain and last.gain / slope or (-slope) ^ -0.5
  end
end

function method.learn(_, last, here, step)
  last.direction, last.downhill, last.norm, last.gain = here.direction, here.downhill, here.norm, step * here.slope
end

function M.step(problem, state, options)
  descent.step(problem, state, options, method)
end

return M
