-- The step that lbfgs and cg share: a line search along the method's direction, projected onto the bounds.
--   tolerance_grad    stop when the projected gradient's norm is at most this share of its first value
--   tolerance_change  stop when a step lowers the loss by at most this share of it
--   max_trials        the most evaluations in one line search
-- A method is a table of:
--   curvature                                    the share of the slope that may remain after a step
--   begin(problem, options)                      its memory
--   direction(problem, memory, here)             a direction, from here.x, here.gradient and here.norm
--   first_step(memory, slope, options)           the step to try first along it, or nil; `slope` is a vectors.dot
--   learn(problem, memory, here, step, options)  called at the new point
--   forget(memory)                               called when the direction leads nowhere; false if it knew nothing
local vectors = require("lib.vectors")
local wolfe = require("lib.wolfe")

local M = {}

function M.with_defaults(defaults)
  defaults.tolerance_grad, defaults.tolerance_change, defaults.max_trials = 1e-10, 0, 25
  return defaults
end

-- Where x can move along the direction without leaving the bounds of v; false if there are none.
local function can_move(x, direction, v)
  local room = v.min and gp.where(gp.less(direction, 0), gp.less(v.min, x), true)
  room = v.max and gp.where(gp.less(0, direction), gp.less(x, v.max), room or true) or room
  return room or false
end

-- The direction without the elements that would leave the bounds at once.
function M.feasible(problem, direction)
  return vectors.mask(direction, vectors.map(problem.variables, function(v, i)
    return can_move(v.value, direction[i], v)
  end))
end

-- Masks of the elements that the gradient does not hold against a bound.
function M.free(problem)
  return vectors.map(problem.variables, function(v) return can_move(v.value, -v.grad, v) end)
end

-- The feasible part of the negative gradient.
function M.downhill(problem)
  return M.feasible(problem, vectors.map(problem.variables, function(v) return -v.grad end))
end

local function downhill_norm(problem)
  local downhill = M.downhill(problem)
  return math.sqrt(vectors.total(vectors.dot(downhill, downhill)))
end

local function slope_along(problem, direction)
  return vectors.dot(vectors.gradients(problem), M.feasible(problem, direction))
end

local function move(problem, here, step)
  for i, v in ipairs(problem.variables) do
    v.value:set(vectors.clip(here.x[i] + step * here.direction[i], v))
  end
end

function M.go_back(problem, here)
  for i, v in ipairs(problem.variables) do
    v.value:set(here.x[i])
    v.grad:set(here.gradient[i])
  end
end

-- Leaves the problem evaluated at the point it finds, which makes the next step's evaluation free.
local function search(problem, memory, here, options, method)
  local last
  local function try(step)
    move(problem, here, step)
    local loss = problem:evaluate()
    last = { step = step, slope = vectors.total(slope_along(problem, here.direction)), loss = loss:item() }
    return last
  end
  here.direction = method.direction(problem, memory, here)
  local slope = slope_along(problem, here.direction)
  local step = method.first_step(memory, slope, options)
  local first = step and try(step) -- before the slope is read, which saves a wait
  here.slope = vectors.total(slope)
  local limits = { curvature = method.curvature, trials = options.max_trials, noise = here.noise }
  local found = first and wolfe.search(try, { step = 0.0, loss = here.loss, slope = here.slope }, first, limits)
  if not found then
    M.go_back(problem, here)
  end
  return found and found ~= last and try(found.step) or found
end

-- Only the initial values can be outside the bounds.
local function enter_bounds(problem)
  for _, v in ipairs(problem.variables) do
    if (v.min or v.max) and gp.sum(gp.not_equal(vectors.clip(v.value, v), v.value)):item() > 0 then
      v.value:set(vectors.clip(v.value, v))
    end
  end
end

-- Evaluates the problem where a step begins, and describes that point; or stops the stage, and returns nil.
-- `measure` gives the norm of the feasible gradient.
function M.arrive(problem, state, options, measure)
  assert(options.max_trials >= 1, "'max_trials' must be at least 1")
  local loss = problem:evaluate()
  if #problem.variables == 0 then
    return problem:stop("there is no variable to change")
  elseif problem.step == 0 then
    enter_bounds(problem)
    loss = problem:evaluate()
  end
  local here = { x = vectors.values(problem), gradient = vectors.gradients(problem), epsilon = vectors.epsilon(loss) }
  here.norm, here.loss = measure(problem), loss:item()
  here.noise = here.epsilon * math.abs(here.loss)
  if not (here.norm < math.huge) then -- luacheck: ignore 581
    return problem:stop("stalled: the gradient's norm is not finite; rescale the loss, or use float64")
  end
  state.first_norm = state.first_norm or here.norm
  if here.norm <= options.tolerance_grad * state.first_norm then
    return problem:stop("converged: the gradient is within 'tolerance_grad'")
  end
  return here
end

-- Given the loss that a step reached, or nil if it found no lower one, stops the stage or returns true.
function M.goes_on(problem, here, loss, options)
  if not loss then
    return problem:stop("stalled: no step lowers the loss at this precision; "
      .. "if that is too soon, scale the variables alike")
  elseif here.loss - loss <= options.tolerance_change * math.abs(here.loss) then
    return problem:stop("converged: the change of the loss is within 'tolerance_change'")
  end
  return true
end

function M.step(problem, state, options, method)
  state.memory = state.memory or method.begin(problem, options) -- before any wait, for `check` to count it
  local here = M.arrive(problem, state, options, downhill_norm)
  if not here then
    return
  end
  local found = search(problem, state.memory, here, options, method)
  if not found and method.forget(state.memory) then
    found = search(problem, state.memory, here, options, method)
  end
  if M.goes_on(problem, here, found and found.loss, options) then
    method.learn(problem, state.memory, here, found.step, options)
  end
end

return M
