-- What the first-order optimisers do to a gradient before they use it.
--   clip_norm   scale all the gradients so that their joint norm is at most this, as clip_grad_norm_; 0 for no limit
--   clip_value  then limit each element to this size, as clip_grad_value_; 0 for no limit
--   maximize    go uphill
local M = {}

function M.with_defaults(defaults)
  defaults.clip_norm, defaults.clip_value, defaults.maximize = 0, 0, false
  return defaults
end

local function joint_norm(variables)
  local square = 0
  for _, v in ipairs(variables) do
    square = square + gp.dot(v.grad, v.grad)
  end
  return gp.sqrt(square)
end

local NEVER_NEGATIVE = { "lr", "momentum", "weight_decay", "eps", "alpha", "clip_norm", "clip_value" }

local function check_options(problem)
  for _, v in ipairs(problem.variables) do
    for _, name in ipairs(NEVER_NEGATIVE) do
      assert(type(v.options[name]) ~= "number" or v.options[name] >= 0, "'" .. name .. "' must not be negative")
    end
  end
end

-- Evaluates the problem, and iterates over each variable and its prepared gradient.
function M.each(problem, options)
  if problem.step == 0 then
    check_options(problem)
  end
  problem:evaluate()
  local scale = options.clip_norm > 0 and gp.minimum(options.clip_norm / (joint_norm(problem.variables) + 1e-6), 1)
  local index = 0
  return function()
    index = index + 1
    local v = problem.variables[index]
    if not v then
      return nil
    end
    local gradient, own = scale and v.grad * scale or v.grad, v.options
    if own.clip_norm ~= options.clip_norm and own.clip_norm > 0 then -- a variable's own limit is for it alone
      gradient = gradient * gp.minimum(own.clip_norm / (gp.norm(gradient) + 1e-6), 1)
    end
    if own.clip_value > 0 then
      gradient = gp.clip(gradient, -own.clip_value, own.clip_value)
    end
    return v, own.maximize and -gradient or gradient
  end
end

return M
