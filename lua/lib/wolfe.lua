-- A line search for the strong Wolfe conditions (Nocedal and Wright, Numerical Optimization, section 3.5), on plain
-- numbers. A point is { step, loss, slope }.
local M = {}

local SUFFICIENT_DECREASE = 1e-4

local function is_finite(point)
  return math.abs(point.loss) < math.huge and math.abs(point.slope) < math.huge
end

-- Where the cubic through two points is least, as a share of the way from a to b; nil if it has no minimum.
local function cubic_minimum(a, b)
  local width = b.step - a.step
  local from, to = a.slope * width, b.slope * width
  local bend = from + to - 3 * (b.loss - a.loss)
  local root = math.sqrt(bend * bend - from * to)
  local share = 1 - (to + root - bend) / (to - from + 2 * root)
  return math.abs(share) < math.huge and share or nil
end

local function extrapolate(previous, best)
  local share = cubic_minimum(previous, best)
  share = share and share > 1 and math.min(math.max(share, 1.5), 10) or 5
  return previous.step + share * (best.step - previous.step)
end

local function interpolate(best, far, closing_slowly)
  local width, share = far.step - best.step, 0.5
  if not is_finite(far) then
    share = 0.1
  elseif not closing_slowly then
    share = cubic_minimum(best, far) or share
    if far.loss > best.loss then -- a cubic overshoots on a steep wall (Moré and Thuente, 1994)
      local parabola = 0.5 / (1 - (far.loss - best.loss) / (best.slope * width))
      share = share < parabola and share or (share + parabola) / 2
    end
  end
  return best.step + math.min(math.max(share, 1e-3), 0.9) * width
end

-- Goes on from the point `first` by try(step), which returns one. Returns the best, or nil if none is below `start`.
-- limits: curvature, the share of the slope that may remain; trials; noise, a change of loss that means nothing.
function M.search(try, start, first, limits)
  if not (start.slope < 0 and is_finite(start)) then
    return nil
  end
  local best, far, step = start, nil, first.step
  local last_width, earlier_width = math.huge, math.huge
  for trial = 1, limits.trials do
    local point, previous = trial == 1 and first or try(step), best
    local required = start.loss + SUFFICIENT_DECREASE * step * start.slope
    if not is_finite(point) or point.loss > required or point.loss >= best.loss then
      far = point
    elseif math.abs(point.slope) <= -limits.curvature * start.slope then
      return point
    else
      far = point.slope * (point.step - best.step) > 0 and best or far
      best = point
    end
    if far then
      local width = math.abs(far.step - best.step)
      if width * math.abs(best.slope) <= limits.noise or width <= 0.1 * best.step then
        break
      end
      step = interpolate(best, far, width > 0.66 * earlier_width)
      last_width, earlier_width = width, last_width
    else
      step = extrapolate(previous, best)
    end
  end
  return best ~= start and best or nil
end

return M
