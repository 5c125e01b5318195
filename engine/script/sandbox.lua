-- Makes Lua's standard library repeatable, and leaves out what reaches beyond the script.
-- This guards against mistakes, not against enemies.
local engine = ...
local raw_next, raw_pcall, raw_load = next, pcall, load
local raw_tostring, raw_setmetatable, raw_format, raw_sort = tostring, setmetatable, string.format, table.sort
local type, select, error, getmetatable = type, select, error, getmetatable

-- Lua seeds its string hashes from the clock, so tables are walked in the order of their keys.
local KEY_RANK = { number = 1, string = 2, boolean = 3 }

local function key_before(a, b)
  if type(a) ~= type(b) then
    return KEY_RANK[type(a)] < KEY_RANK[type(b)]
  end
  if type(a) == "boolean" then
    return b and not a
  end
  return a < b
end

local function check_key(key)
  if not KEY_RANK[type(key)] then
    error("a table with " .. type(key) .. " keys has no repeatable order; key it by names or numbers", 3)
  end
end

function _G.next(t, previous)
  local least
  for key in raw_next, t do
    check_key(key)
    if (previous == nil or key_before(previous, key)) and (least == nil or key_before(key, least)) then
      least = key
    end
  end
  if least ~= nil then
    return least, rawget(t, least)
  end
  return nil
end

function _G.pairs(t)
  local meta = getmetatable(t)
  if type(meta) == "table" and meta.__pairs then
    return meta.__pairs(t)
  elseif type(t) ~= "table" then
    error("pairs needs a table, not " .. type(t), 2)
  end
  local keys, place = {}, 0
  for key in raw_next, t do
    check_key(key)
    keys[#keys + 1] = key
  end
  raw_sort(keys, key_before)
  return function()
    repeat
      place = place + 1
    until keys[place] == nil or rawget(t, keys[place]) ~= nil
    return keys[place], keys[place] ~= nil and rawget(t, keys[place])
  end
end

-- Lua's own sort picks pivots from the clock, which reorders equal elements.
function table.sort(list, before) -- luacheck: ignore 122
  before = before or function(a, b) return a < b end
  local count, run = #list, 1
  while run < count do
    local from = table.move(list, 1, count, 1, {})
    for start = 1, count, 2 * run do
      local middle, finish = math.min(start + run, count + 1), math.min(start + 2 * run, count + 1)
      local left, right = start, middle
      for out = start, finish - 1 do
        if left < middle and (right == finish or not before(from[right], from[left])) then
          list[out], left = from[left], left + 1
        else
          list[out], right = from[right], right + 1
        end
      end
    end
    run = 2 * run
  end
end

function math.random(low, high) -- luacheck: ignore 122
  local bits = engine.random_bits()
  if low == 0 and not high then
    return bits
  elseif not low then
    return (bits >> 11) * 2.0 ^ -53
  elseif not high then
    low, high = 1, low
  end
  if not (math.tointeger(low) and math.tointeger(high) and low <= high) then
    error("math.random needs a range of whole numbers that is not empty", 2)
  end
  return math.tointeger(low) + (bits >> 1) % (math.tointeger(high - low) + 1)
end

math.randomseed = engine.reseed -- luacheck: ignore 122

-- Addresses differ from run to run.
local function describe(value)
  local meta = getmetatable(value)
  local describes_itself = type(meta) == "table" and meta.__tostring
  local addressed = type(value) == "function" or (type(value) == "table" and not describes_itself)
  return addressed and type(value) or raw_tostring(value)
end

_G.tostring = describe

function string.format(form, ...) -- luacheck: ignore 122
  if type(form) == "string" and form:gsub("%%%%", ""):find("%%[-%d]*p") then
    error("'%p' prints an address, which differs from run to run", 2)
  end
  local values = table.pack(...)
  for i = 1, values.n do
    if type(values[i]) == "table" or type(values[i]) == "function" then
      values[i] = describe(values[i])
    end
  end
  return raw_format(form, table.unpack(values, 1, values.n))
end

function _G.print(...)
  local words = {}
  for i = 1, select("#", ...) do
    words[i] = describe((select(i, ...)))
  end
  engine.print(table.concat(words, "\t"))
end

function _G.setmetatable(t, meta)
  if type(meta) == "table" and (rawget(meta, "__gc") or rawget(meta, "__mode")) then
    error("finalisers and weak tables would make a run depend on the garbage collector", 2)
  end
  return raw_setmetatable(t, meta)
end

function _G.pcall(...)
  return engine.unless_stopped(raw_pcall(...))
end

-- The handler runs after the failed call has unwound, where the limits still apply to it.
function _G.xpcall(body, handler, ...)
  local results = table.pack(engine.unless_stopped(raw_pcall(body, ...)))
  if results[1] then
    return table.unpack(results, 1, results.n)
  end
  return false, handler(results[2])
end

function _G.load(chunk, name, _, ...)
  return raw_load(chunk, name, "t", ...)
end

local loaded, LOADING = {}, {}

_G.require = engine.keeping_caller(function(name)
  if loaded[name] == LOADING then
    error("'" .. name .. "' requires itself", 3)
  elseif loaded[name] == nil then
    local run_module = engine.find_module(name)
    loaded[name] = LOADING
    local module = run_module(name)
    loaded[name] = module == nil or module
  end
  return loaded[name]
end)

_G.dofile, _G.loadfile, _G.collectgarbage, _G.warn, string.dump = nil, nil, nil, nil, nil -- luacheck: ignore 122

gp.dot = engine.keeping_caller(function(a, b)
  return gp.sum(gp.real(gp.conj(a) * b))
end)
