-- Levenberg-Marquardt, for a loss that is a constant times sum(abs2(residual)). Conjugate gradients solve each step
-- with products of the Jacobian, which is never stored. The damping follows Nielsen (1999).
--   residual  the name of that node, real or complex
--   tolerance_grad, tolerance_change, max_trials, max_iterations  see lib/trust.lua
local trust = require("lib.trust")
local vectors = require("lib.vectors")

local M = { defaults = trust.with_defaults({ residual = "" }) }

local method = {}

local SMALLEST_LOSS = 1e-30 -- below it, float32 loses the digits of the squares

local function normal_product(problem, name, p)
  return problem:vjp(name, problem:jvp(name, p))
end

-- Returns the residual's sum of squares, and the relative spacing of its numbers.
local function sum_of_squares(problem, name)
  local size = gp.abs(problem:value(name))
  return vectors.norm({ size }) ^ 2, vectors.epsilon(size)
end

local function require_squares(holds, name)
  if not holds then
    error(("gauss_newton needs 'minimize' to be a positive constant times sum(abs2(%s)), and it is not; concatenate "
      .. "any penalty's own residual with it, or use newton_cg"):format(name))
  end
end

function method.rehearse(problem, options)
  normal_product(problem, options.residual, vectors.gradients(problem))
end

-- The constant is found at each step, as it may depend on the step or on the size of a batch.
function method.curvature(problem, here, options)
  here.factor = here.loss / sum_of_squares(problem, options.residual)
  require_squares(here.factor >= 0 and here.factor < math.huge, options.residual)
  return function(p) return vectors.scale(normal_product(problem, options.residual, p), 2 * here.factor) end
end

function method.check(problem, here, loss, options)
  local squares, epsilon = sum_of_squares(problem, options.residual)
  local allowed = math.sqrt(math.max(epsilon, here.epsilon)) * math.max(loss, here.loss) + SMALLEST_LOSS
  require_squares(math.abs(loss - here.factor * squares) <= allowed, options.residual)
end

function method.begin(curvature)
  return { damping = 1e-3 * curvature, growth = 2.0 }
end

function method.adapt(memory, ratio)
  if ratio > trust.LEAST_RATIO then
    memory.damping, memory.growth = memory.damping * math.max(0.1, 1 - (2 * ratio - 1) ^ 3), 2.0
  else
    memory.damping, memory.growth = memory.damping * memory.growth, 2 * memory.growth
  end
end

function M.step(problem, state, options)
  assert(type(options.residual) == "string" and options.residual:match("^[%w_.]+$"),
    "gauss_newton needs options: {residual: NAME}, the name of a node that depends on the variables")
  trust.step(problem, state, options, method)
end

return M
