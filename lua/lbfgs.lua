-- Limited-memory BFGS (Liu and Nocedal, 1989) with a strong-Wolfe line search. Elements that a gradient step would
-- take past a bound go to it, and the rest take the quasi-Newton step (after Bertsekas's two-metric projection, 1982).
--   history_size  how many steps shape the direction; each keeps two copies of the variables
--   lr            the step that each line search tries first, as a multiple of the quasi-Newton step
--   tolerance_grad, tolerance_change, max_trials  see lib/descent.lua
local descent = require("lib.descent")
local vectors = require("lib.vectors")

local M = { defaults = descent.with_defaults({ history_size = 10, lr = 1 }) }

local method = { curvature = 0.9 }

-- 1 / (s . y) over the free elements, or 0 to pass over a pair that has no positive curvature there.
local function free_weight(pair, free)
  local curvature = vectors.dot(vectors.mask(pair.s, free), pair.y)
  return gp.where(gp.less(1e-6 / pair.weight, curvature), 1 / curvature, 0)
end

-- The two-loop recursion. Its scalars stay on the device, and each turn of a loop is the same kernel.
local function inverse_hessian_times(q, history, scale, free, bounded)
  local weights, shares = {}, {}
  for k = #history, 1, -1 do
    weights[k] = bounded and free_weight(history[k], free) or history[k].weight
    shares[k] = weights[k] * vectors.dot(history[k].s, q)
    q = vectors.mask(vectors.add(q, -shares[k], history[k].y), free)
  end
  q = vectors.map(q, function(part) return scale * part end)
  for k, pair in ipairs(history) do
    q = vectors.mask(vectors.add(q, shares[k] - weights[k] * vectors.dot(pair.y, q), pair.s), free)
  end
  return q
end

-- With no history the step has length 1. Inside a box, which limits it anyway, it is at least the whole gradient, as
-- in L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995): that finds many of the active bounds at once.
local function first_scale(problem, norm)
  for _, v in ipairs(problem.variables) do
    if not (v.min and v.max) then
      return 1 / norm
    end
  end
  return math.max(1 / norm, 1.0)
end

function method.direction(problem, history, here, options)
  local scale = #history > 0 and history[#history].scale or first_scale(problem, here.norm)
  local free, to_bound = {}, {}
  for i, v in ipairs(problem.variables) do
    local ahead = here.x[i] - scale * here.gradient[i]
    local clipped = vectors.clip(ahead, v)
    free[i], to_bound[i] = clipped ~= ahead and gp.equal(clipped, ahead), clipped - here.x[i]
  end
  local newton =
    inverse_hessian_times(vectors.mask(here.gradient, free), history, scale, free, vectors.is_bounded(problem))
  return vectors.map(newton, function(part, i)
    return options.lr * (free[i] and gp.where(free[i], -part, to_bound[i]) or -part)
  end)
end

function method.first_step()
  return 1.0
end

-- Elements that did not move say nothing about the curvature of those that did.
local function moved_square(problem, s, y)
  local moved = vectors.mask(y, vectors.map(problem.variables, function(v, i)
    return (v.min or v.max or false) and gp.not_equal(s[i], 0)
  end))
  return vectors.dot(moved, moved)
end

function method.learn(problem, history, here, _, options)
  local s = vectors.subtract(vectors.values(problem), here.x)
  local y = vectors.subtract(vectors.gradients(problem), here.gradient)
  local curvature, square = vectors.dot(s, y), moved_square(problem, s, y)
  curvature, square = curvature:item(), square:item()
  if curvature > 0 and square > 0 and square < math.huge then
    history[#history + 1] = { s = s, y = y, weight = 1 / curvature, scale = curvature / square }
  end
  while #history > options.history_size do
    table.remove(history, 1)
  end
end

function M.step(problem, state, options)
  assert(options.history_size >= 1, "'history_size' must be at least 1")
  descent.step(problem, state, options, method)
end

return M
