-- Scales that make the rows of a symmetric matrix A alike in size, found from its products with random vectors
-- (Ruiz's iteration, 2001). A scale is a tensor for each variable: S A S is the scaled matrix.
local vectors = require("lib.vectors")

local M = {}

local ROUNDS, PROBES = 4, 3

-- A longer variable is taken for a field in one unit. It gets one scale, so that an element that hardly matters to the
-- loss cannot move far for that reason.
local MOST_APART = 64

function M.apply(scale, a)
  return scale and vectors.map(a, function(part, i) return scale[i] * part end) or a
end

function M.undo(scale, a)
  return scale and vectors.map(a, function(part, i) return part / scale[i] end) or a
end

-- In float64, for its range.
local function row_norms(scale, times)
  local squares = vectors.map(scale, function() return 0.0 end)
  for _ = 1, PROBES do
    local probe = vectors.map(scale, function(part) return part * gp.normal(gp.zeros_like(part)) end)
    for i, row in ipairs(times(probe)) do
      squares[i] = squares[i] + (gp.astype(row, "float64") * scale[i]) ^ 2 / PROBES
    end
  end
  return vectors.map(squares, function(part) return gp.sqrt(gp.size(part) > MOST_APART and gp.mean(part) or part) end)
end

-- `like` is any vector of the right shapes. A row of zeros keeps its scale. One field alone needs none.
function M.equilibrate(like, times)
  if #like == 1 and gp.size(like[1]) > MOST_APART then
    return nil
  end
  local scale = vectors.map(like, function(part) return gp.zeros_like(part) + 1 end)
  for _ = 1, ROUNDS do
    for i, norm in ipairs(row_norms(scale, times)) do
      scale[i]:set(gp.where(gp.less(0, norm), scale[i] / gp.sqrt(norm), scale[i]))
    end
  end
  return scale
end

-- Treats alike the elements whose scales are within `factor` of the least, and brings the others that much nearer.
function M.soften(scale, factor)
  local least = math.huge
  for _, part in ipairs(scale or {}) do
    least = gp.size(part) > 0 and gp.minimum(least, gp.min(part)) or least
  end
  return scale and vectors.map(scale, function(part) return gp.maximum(part / factor, least) end)
end

return M
