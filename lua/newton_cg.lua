-- Newton's method in a trust region (Nocedal and Wright, Numerical Optimization, algorithms 4.1 and 7.2). Steihaug's
-- conjugate gradients need only products with the Hessian, which may be indefinite.
--   tolerance_grad, tolerance_change, max_trials, max_iterations  see lib/trust.lua
local trust = require("lib.trust")
local vectors = require("lib.vectors")

local M = { defaults = trust.with_defaults({}) }

local method = {}

function method.rehearse(problem)
  problem:hvp(vectors.gradients(problem))
end

function method.curvature(problem)
  return function(p) return problem:hvp(p) end
end

-- As far as the variables are from 0, or as the model falls along the gradient.
function method.begin(curvature, norm, distance)
  local radius = math.max(distance, curvature > 0 and norm / curvature or 0.0)
  return { radius = radius > 0 and radius or 1.0 }
end

function method.adapt(memory, ratio, length, limited)
  if ratio < 0.25 then
    memory.radius = length / 4
  elseif ratio > 0.75 and limited then
    memory.radius = 2 * memory.radius
  end
end

function M.step(problem, state, options)
  trust.step(problem, state, options, method)
end

return M
