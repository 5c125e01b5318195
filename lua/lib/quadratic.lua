-- Conjugate gradients on the quadratic model  g.s + s.(A + damping) s / 2,  within a trust region (Steihaug, 1983).
local vectors = require("lib.vectors")

local M = {}

-- The first few iterations are held to a finer tolerance, which solves a small problem outright.
local FEW, FINEST_TOLERANCE = 10, 1e-6

local function dot(a, b)
  return vectors.total(vectors.dot(a, b))
end

-- The t > 0 at which the length of s + t p is the radius.
local function to_boundary(s, p, radius)
  local ss, sp, pp = vectors.dot(s, s), vectors.dot(s, p), vectors.dot(p, p)
  ss, sp, pp = vectors.total(ss), vectors.total(sp), vectors.total(pp)
  local room = math.max(radius ^ 2 - ss, 0.0)
  return room / (sp + math.sqrt(sp ^ 2 + pp * room))
end

-- Returns the step, the fall in the loss that the model without its damping predicts, and whether the radius was met.
--   model   downhill, which is -g over its norm; norm; and times(p), which is A p
--   limits  radius, or nil; damping, or nil; tolerance, the share of the gradient that may remain
-- The model is divided by the gradient's norm, so that no product overflows, whatever the unit of the loss.
function M.minimise(model, limits, iterations)
  local damping = (limits.damping or 0.0) / model.norm
  local s, r, p = vectors.scale(model.downhill, 0.0), model.downhill, model.downhill
  local rr, fall, limited = 1.0, 0.0, false
  for k = 1, iterations do
    local bent = vectors.add(vectors.scale(model.times(p), 1 / model.norm), damping, p)
    local curvature = dot(p, bent)
    local room = limits.radius and to_boundary(s, p, limits.radius) or math.huge
    local t = curvature > 0 and math.min(rr / curvature, room) or room
    if not (t < math.huge and math.abs(curvature) < math.huge) then
      break
    end
    s, r = vectors.add(s, t, p), vectors.add(r, -t, bent)
    fall, limited = fall + t * (rr - t * curvature / 2), t == room
    local earlier = rr
    rr = dot(r, r)
    local tolerance = math.max(k < FEW and limits.tolerance / 1000 or limits.tolerance, FINEST_TOLERANCE)
    if limited or rr <= tolerance ^ 2 then
      break
    end
    p = vectors.add(r, rr / earlier, p)
  end
  return s, model.norm * (fall + damping * dot(s, s) / 2), limited
end

-- The fall that the model predicts for any step.
function M.fall(model, s)
  return model.norm * dot(model.downhill, s) - dot(s, model.times(s)) / 2
end

return M
