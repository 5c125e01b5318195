-- All the variables as one vector: a list that holds a tensor for each.
local M = {}

-- The list of make(item, index) for each item.
function M.map(list, make)
  local result = {}
  for i, item in ipairs(list) do
    result[i] = make(item, i)
  end
  return result
end

-- An inner product, as a tensor for each variable. Ask for all that are wanted before reading any: they then share
-- kernels, and one wait for the device.
function M.dot(a, b)
  local parts = {}
  for i = 1, #a do
    parts[i] = gp.sum(a[i] * b[i])
  end
  return parts
end

-- The number that an inner product comes to.
function M.total(parts)
  local sum = 0.0
  for i = 1, #parts do
    sum = sum + parts[i]:item()
  end
  return sum
end

-- a + scale * b
function M.add(a, scale, b)
  return M.map(a, function(part, i) return part + scale * b[i] end)
end

function M.scale(a, scale)
  return M.map(a, function(part) return scale * part end)
end

-- The Euclidean norm, as a number. The squares are in float64, where those of float32 cannot overflow.
function M.norm(a)
  local wide = M.map(a, function(part) return gp.astype(part, "float64") end)
  return math.sqrt(M.total(M.dot(wide, wide)))
end

function M.subtract(a, b)
  return M.map(a, function(part, i) return part - b[i] end)
end

-- Zero outside the masks; a mask of false hides nothing.
function M.mask(a, masks)
  return M.map(a, function(part, i) return masks[i] and gp.where(masks[i], part, 0) or part end)
end

function M.values(problem)
  return M.map(problem.variables, function(v) return v.value:clone() end)
end

function M.gradients(problem)
  return M.map(problem.variables, function(v) return v.grad:clone() end)
end

function M.assign(problem, values)
  for i, v in ipairs(problem.variables) do
    v.value:set(values[i])
  end
end

-- The point nearest to x within the bounds of v; x itself if there are none.
function M.clip(x, v)
  x = v.min and gp.maximum(x, v.min) or x
  return v.max and gp.minimum(x, v.max) or x
end

-- A complex variable's real pairs as complex numbers, and back.
function M.from_pairs(x)
  return gp.complex(gp.take(x, 0, { axis = -1 }), gp.take(x, 1, { axis = -1 }))
end

function M.to_pairs(z)
  return gp.stack({ gp.real(z), gp.imag(z) }, { axis = -1 })
end

-- The relative spacing of floating-point numbers in a tensor.
function M.epsilon(tensor)
  return tensor:dtype() == "float64" and 2.0 ^ -52 or 2.0 ^ -23
end

return M
