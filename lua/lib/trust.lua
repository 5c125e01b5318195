-- The step that newton_cg and gauss_newton share: minimise a quadratic model of the loss, and trust the model less
-- until the loss falls as it predicts. Elements that the gradient holds against a bound stay there, and the step of the
-- rest is projected onto the bounds.
--   tolerance_grad, tolerance_change  see lib/descent.lua
--   max_trials      the most models that one step solves
--   max_iterations  the most products in each of those solutions
-- A method is a table of:
--   rehearse(problem, options)             makes a product before any wait, for `check` to see its mistakes and memory
--   curvature(problem, here, options)      a function that multiplies a vector by the model's Hessian
--   begin(curvature, norm, distance)       its memory, which holds lib.quadratic's `radius` or `damping`; given the
--                                          curvature along the gradient, and the norms of that and of the variables
--   adapt(memory, ratio, length, limited)  after a step of that length, whose fall was `ratio` times that predicted
--   check(problem, here, loss, options)    optional; called at a trial whose loss is finite
local descent = require("lib.descent")
local quadratic = require("lib.quadratic")
local scaling = require("lib.scaling")
local vectors = require("lib.vectors")

local M = { LEAST_RATIO = 1e-4 } -- of a step that is taken

local LOOSEST_TOLERANCE = 0.5

-- Far from a minimum, an element that hardly matters yet should not move much further for that reason.
local FIRST_SLACK = 20.0

function M.with_defaults(defaults)
  descent.with_defaults(defaults)
  defaults.max_iterations, defaults.tolerance_grad = 100, 1e-20 -- the last digits take few steps
  return defaults
end

local function downhill_norm(problem)
  return vectors.norm(descent.downhill(problem))
end

-- The products among the free elements. Where the curvature is not finite, as at a cusp, the model does without it.
local function restricted(times, free)
  return function(p)
    local product = vectors.mask(times(vectors.mask(p, free)), free)
    return vectors.mask(product, vectors.map(product, function(part) return gp.isfinite(part) end))
  end
end

-- Of steps in units of `scale`, which may be nil.
local function model_of(here, scale)
  local downhill = scaling.apply(scale, here.downhill)
  local norm = vectors.norm(downhill)
  return {
    scale = scale,
    norm = norm,
    downhill = vectors.scale(downhill, 1 / norm),
    times = function(p) return scaling.apply(scale, here.times(scaling.apply(scale, p))) end,
  }
end

-- Finds the variables' scales, and forgets how far the model was trusted.
local function start_afresh(state, here, method, slack)
  local scale = scaling.equilibrate(here.x, function(p) return vectors.scale(here.times(p), 1 / here.norm) end)
  state.scale = scaling.soften(scale, slack)
  local model = model_of(here, state.scale)
  local curvature = vectors.total(vectors.dot(model.downhill, model.times(model.downhill)))
  state.memory = method.begin(curvature, model.norm, vectors.norm(scaling.undo(model.scale, here.x)))
end

-- Returns the point that the step leads to within the bounds, and the fall that the model predicts there.
local function project(problem, here, model, step, predicted)
  local ahead = vectors.add(here.x, 1.0, scaling.apply(model.scale, step))
  local x = vectors.map(problem.variables, function(v, i) return vectors.clip(ahead[i], v) end)
  for i, v in ipairs(problem.variables) do
    if (v.min or v.max) and gp.sum(gp.not_equal(x[i], ahead[i])):item() > 0 then
      return x, quadratic.fall(model, scaling.undo(model.scale, vectors.subtract(x, here.x)))
    end
  end
  return x, predicted
end

-- Moves to x. Returns the fall of the loss over that predicted. Where rounding hides both, the gradient decides.
local function try(problem, here, x, predicted)
  vectors.assign(problem, x)
  local loss = problem:evaluate()
  local norm = downhill_norm(problem)
  loss = loss:item()
  if not (math.abs(loss) < math.huge and norm < math.huge) then
    return -math.huge
  elseif predicted <= 4 * here.noise then
    return loss <= here.loss and norm < here.norm / 2 and 1.0 or 0.0, loss
  end
  return (here.loss - loss) / predicted, loss
end

-- Leaves the problem evaluated at a better point and returns its loss, or leaves it as it was.
local function search(problem, state, here, options, method)
  local memory, model = state.memory, model_of(here, state.scale)
  for _ = 1, options.max_trials do
    local step, predicted, limited = quadratic.minimise(model, memory, options.max_iterations)
    local length = vectors.norm(step)
    local x, fall = project(problem, here, model, step, predicted)
    local ratio, loss = 0.0, nil
    if fall > 0 then
      ratio, loss = try(problem, here, x, fall)
    end
    if loss and method.check then
      method.check(problem, here, loss, options)
    end
    if ratio > M.LEAST_RATIO then
      method.adapt(memory, ratio, length, limited)
      return loss
    end
    descent.go_back(problem, here)
    if predicted <= here.noise or length == 0 then
      return nil
    end
    method.adapt(memory, ratio, length, limited)
  end
end

function M.step(problem, state, options, method)
  assert(options.max_iterations >= 1, "'max_iterations' must be at least 1")
  if problem.step == 0 then
    problem:evaluate()
    method.rehearse(problem, options)
  end
  local here = descent.arrive(problem, state, options, downhill_norm)
  if not here then
    return
  end
  here.downhill = descent.downhill(problem)
  here.times = restricted(method.curvature(problem, here, options), descent.free(problem))
  if problem.step >= (state.stale_at or 0) then -- scales change fastest at first, as when a factor starts at 0
    start_afresh(state, here, method, math.max(FIRST_SLACK / (1 + problem.step), 1.0))
    state.stale_at = 4 * problem.step + 1
  end
  -- A model is worth solving well only where the gradient falls fast (Eisenstat and Walker, 1996).
  state.memory.tolerance = math.min(LOOSEST_TOLERANCE, (here.norm / (state.last_norm or here.norm)) ^ 2)
  state.last_norm = here.norm
  local loss = search(problem, state, here, options, method)
  if not loss then -- stale scales or a rough solution may hide a direction along which the loss still falls
    start_afresh(state, here, method, 1.0)
    state.memory.tolerance = 0.0
    loss = search(problem, state, here, options, method)
  end
  if loss ~= here.loss then -- else only the gradient fell, and may fall further
    descent.goes_on(problem, here, loss, options)
  end
end

return M
