-- Limited-memory BFGS (Liu and Nocedal, 1989) with a strong-Wolfe line search. Elements that a gradient step would
-- take past a bound go to it, and the rest take the quasi-Newton step (after Bertsekas's two-metric projection, 1982).
--   history_size  how many steps shape the direction; each keeps two copies of the variables
--   lr            the step that each line search tries first, as a multiple of the quasi-Newton step
--   tolerance_grad, tolerance_change, max_trials  see lib/descent.lua
--
-- The two-loop recursion runs on inner products alone (Chen, Wang and Zhou, 2014), so an iteration makes three
-- passes over the history, of a kernel each. memory.history holds the steps s and the gradient's changes y, newest
-- first. The first memory.count are in use; the rest keep their places, so that the kernels stay the same.
local descent = require("lib.descent")
local vectors = require("lib.vectors")

local M = { defaults = descent.with_defaults({ history_size = 10, lr = 1 }) }

local method = { curvature = 0.9 }

local PAIRS_AT_ONCE = 10

local function add_pairs(problem, history, options)
  local function blank(v) return 0 * v.value end
  for k = #history + 1, math.min(#history + PAIRS_AT_ONCE, options.history_size) do
    history[k] = { s = vectors.map(problem.variables, blank), y = vectors.map(problem.variables, blank) }
  end
  return history
end

function method.begin(problem, options)
  return { history = add_pairs(problem, {}, options), count = 0 }
end

function method.forget(memory)
  local count = memory.count
  memory.count = 0
  return count > 0
end

-- The inner products of a vector with every s and every y.
local function products(history, vector)
  return vectors.map(history, function(pair) return vectors.dot(pair.s, vector) end),
    vectors.map(history, function(pair) return vectors.dot(pair.y, vector) end)
end

-- Elements that did not move say nothing about the curvature of those that did, so their y is 0.
function method.learn(problem, memory, here, _, options)
  local history = memory.count < #memory.history and memory.history or add_pairs(problem, memory.history, options)
  local pair = table.remove(history)
  for i, v in ipairs(problem.variables) do
    local s, y = pair.s[i]:set(v.value - here.x[i]), v.grad - here.gradient[i]
    pair.y[i]:set((v.min or v.max) and gp.where(gp.not_equal(s, 0), y, 0) or y)
  end
  table.insert(history, 1, pair)
  pair.sy, pair.yy = products(history, pair.y) -- [1] is with itself, [2] with the pair before it, and so on
  memory.unread = true
end

-- The newest pair's products are read a step late, when the host has had to wait anyway.
local function accept_newest(memory)
  local history, pair = memory.history, memory.history[1]
  pair.sy, pair.yy = vectors.map(pair.sy, vectors.total), vectors.map(pair.yy, vectors.total)
  memory.unread, memory.count = false, math.min(memory.count + 1, #history)
  if not (pair.sy[1] > 0 and pair.yy[1] > 0 and pair.yy[1] < math.huge) then
    table.insert(history, table.remove(history, 1))
    memory.count = memory.count - 1
  end
end

-- The multiples of each s and y that, with scale * g, make the inverse Hessian times g.
local function two_loops(history, count, scale, sg, yg)
  local of_s, of_y = {}, {}
  for k = 1, count do
    local sq = scale * vectors.total(sg[k])
    for newer = 1, k - 1 do
      sq = sq + of_y[newer] * history[newer].sy[k - newer + 1]
    end
    of_y[k] = -sq / history[k].sy[1]
  end
  for k = count, 1, -1 do
    local sy, yy, yr = history[k].sy, history[k].yy, scale * vectors.total(yg[k])
    for newer = 1, k do
      yr = yr + of_y[newer] * history[newer].yy[k - newer + 1]
    end
    for older = k + 1, count do
      yr = yr + of_y[older] * yy[older - k + 1] + of_s[older] * sy[older - k + 1]
    end
    of_s[k] = -of_y[k] / scale - yr / sy[1]
  end
  return of_s, of_y
end

local function inverse_hessian_times(g, memory, scale)
  local of_s, of_y = two_loops(memory.history, memory.count, scale, products(memory.history, g))
  return vectors.map(g, function(part, i)
    local sum = scale * part
    for k, pair in ipairs(memory.history) do
      sum = sum + (of_s[k] or 0.0) * pair.s[i] + (of_y[k] or 0.0) * pair.y[i]
    end
    return sum
  end)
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

function method.direction(problem, memory, here)
  if memory.unread then
    accept_newest(memory)
  end
  local newest = memory.count > 0 and memory.history[1]
  local scale = newest and newest.sy[1] / newest.yy[1] or first_scale(problem, here.norm)
  local free, to_bound = {}, {}
  for i, v in ipairs(problem.variables) do
    if v.min or v.max then
      local ahead = here.x[i] - scale * here.gradient[i]
      local clipped = vectors.clip(ahead, v)
      free[i], to_bound[i] = gp.equal(clipped, ahead), clipped - here.x[i]
    end
  end
  return vectors.map(inverse_hessian_times(vectors.mask(here.gradient, free), memory, scale), function(newton, i)
    return free[i] and gp.where(free[i], -newton, to_bound[i]) or -newton
  end)
end

function method.first_step(_, _, options)
  return options.lr + 0.0
end

function M.step(problem, state, options)
  assert(options.history_size >= 1, "'history_size' must be at least 1")
  assert(options.lr > 0, "'lr' must be above 0")
  descent.step(problem, state, options, method)
end

return M
