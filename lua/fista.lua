-- Accelerated proximal gradient descent (Beck and Teboulle, 2009), with the gradient restart of O'Donoghue and
-- Candès (2015). The stage minimises the smooth part, which is all that the logged loss holds.
--   lr            the step size; with backtracking, the first one tried
--   backtracking  double the step until it is too long, and from then on halve it whenever it is
--   restart       drop the momentum when it points uphill
--   prox          a module that returns function(x, step, v): the proximal step of a penalty on the variable v
--   l1            the weight of a penalty sum(abs(x)); its step comes after `prox`, and before the bounds
local vectors = require("lib.vectors")

local M = { defaults = { lr = 1, backtracking = true, restart = true, prox = "", l1 = 0 } }

local MOST_HALVINGS, LARGEST_SCALE = 100, 2.0 ^ 60

-- The user's function sees a complex variable as complex, and a step for each element in that shape too.
local function own_proximal(x, step, v)
  local prox = require(v.options.prox)
  assert(type(prox) == "function", "the module named by 'prox' must return a function(x, step, v)")
  if v.complex then
    step = type(step) == "number" and step or gp.take(step + gp.zeros_like(x), 0, { axis = -1 })
    x = vectors.from_pairs(x)
  end
  x = assert(prox(x, step, v), "the function named by 'prox' must return a tensor")
  return v.complex and vectors.to_pairs(x) or x
end

local function proximal(x, step, v)
  if v.options.prox ~= "" then
    x = own_proximal(x, step, v)
  end
  if v.options.l1 ~= 0 then
    local threshold = step * v.options.l1
    local size = v.complex and gp.norm(x, { axis = -1, keepdims = true }) or gp.abs(x)
    x = gp.where(gp.less(threshold, size), x - threshold * (x / size), 0)
  end
  return vectors.clip(x, v)
end

local function advance(problem, from, gradient, scale)
  for i, v in ipairs(problem.variables) do
    local step = scale * v.options.lr
    v.value:set(proximal(from[i] - step * gradient[i], step, v))
  end
end

-- The inner product in which the last step was a gradient step, as variables may differ in `lr`.
local function dot_over_lr(problem, a, b)
  return vectors.dot(a, vectors.map(problem.variables, function(v, i) return b[i] / v.options.lr end))
end

-- The most that the loss may have risen if the step was not too long.
local function allowed_rise(problem, from, gradient, scale)
  local moved = vectors.subtract(vectors.values(problem), from)
  local linear, square = vectors.dot(gradient, moved), dot_over_lr(problem, moved, moved)
  return vectors.total(linear) + vectors.total(square) / (2 * scale)
end

local function backtrack(problem, state, from, gradient, loss)
  local before = loss:item()
  local noise, scale = 4 * vectors.epsilon(loss) * math.abs(before), state.scale
  for _ = 1, math.abs(before) < math.huge and MOST_HALVINGS or 0 do
    local after, allowed = problem:loss(), allowed_rise(problem, from, gradient, scale)
    after = after:item()
    if math.abs(after) < math.huge and after <= before + allowed + noise then
      state.growing = state.growing and scale == state.scale and scale < LARGEST_SCALE
      state.scale = state.growing and allowed ~= 0 and 2 * scale or scale
      return true
    end
    scale = scale / 2
    advance(problem, from, gradient, scale)
  end
  return false
end

local function momentum_opposes(problem, from, x)
  local now = vectors.values(problem)
  return vectors.total(dot_over_lr(problem, vectors.subtract(from, now), vectors.subtract(now, x))) > 0
end

local function extrapolate(problem, previous, momentum)
  for i, v in ipairs(problem.variables) do
    v.value:set(vectors.clip(v.value + momentum * (v.value - previous[i]), v))
  end
end

function M.step(problem, state, options)
  if #problem.variables == 0 then
    return problem:stop("there is no variable to change")
  elseif problem.step == 0 then
    assert(type(options.lr) ~= "number" or options.lr > 0, "'lr' must be above 0")
    state.pace, state.momentum, state.scale, state.growing = 1.0, 0.0, 1.0, options.backtracking
  end
  local x = vectors.values(problem)
  if state.momentum > 0 then
    problem:loss() -- so that the history holds the loss of the iterate, not of the point ahead of it
    extrapolate(problem, state.previous, state.momentum)
  end
  local loss = problem:evaluate()
  local from, gradient = vectors.values(problem), vectors.gradients(problem)
  advance(problem, from, gradient, state.scale)
  local failed = options.backtracking and not backtrack(problem, state, from, gradient, loss)
  if failed then
    vectors.assign(problem, x)
    if state.momentum == 0 then
      return problem:stop("stalled: no step is short enough; is the loss smooth?")
    end
  end
  if failed or options.restart and momentum_opposes(problem, from, x) then
    state.pace = 1.0
  end
  local pace = (1 + math.sqrt(1 + 4 * state.pace ^ 2)) / 2
  state.previous, state.momentum, state.pace = x, (state.pace - 1) / pace, pace
end

return M
