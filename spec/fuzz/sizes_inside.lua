-- The part of sizes.lua that runs in the sandbox. It makes one call at a time, in steps.
local hop = require "hop"

local steps = {}
local f, arguments, y, pullback

local function count(shape)
  local elements = 1.0
  for _, length in ipairs(shape) do
    elements = elements * math.max(length, 1)
  end
  return elements
end

---Draws from the described values. Past `most` elements, the longest axes are broadcast.
local function tensor(described, most)
  local shape, stored = described.shape, { table.unpack(described.shape) }
  while count(stored) > most do
    local longest = 1
    for axis, length in ipairs(stored) do
      longest = length > stored[longest] and axis or longest
    end
    stored[longest] = 1
  end
  local t = hop
    .tensor(described.values[1] and described.values or { 0 }, {
      dtype = described.dtype:find "float" and "float64" or "int64",
    })
    :to(described.dtype)
  if t:numel() == hop.zeros({}):expand(stored):numel() then
    t = t:reshape(stored)
  else
    t = t:gather(hop.randint(0, t:numel(), stored))
  end
  if described.is_turned and t.ndim > 1 then
    t = t:transpose(0, -1):contiguous():transpose(0, -1):flip({ -1 })
  end
  return t:expand(shape)
end

local function built(value, most)
  if type(value) == "table" and value.values then
    return tensor(value, most)
  end
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = built(item, most)
  end
  return value
end

function steps.prepare(name, described, most)
  f = hop[name] or require("hop.extra")[name:match "%.(.*)"]
  arguments = built(described, most)
end

function steps.call()
  f(table.unpack(arguments))
end

function steps.record()
  y, pullback = hop.vjp(function(inputs)
    inputs[#inputs + 1] = arguments[#arguments]
    return (f(table.unpack(inputs)))
  end, { table.unpack(arguments, 1, #arguments - 1) })
end

function steps.pull_back()
  pullback(hop.ones({}, { dtype = y.dtype }):expand(y.shape))
end

function steps.finish()
  f, arguments, y, pullback = nil, nil, nil, nil
  collectgarbage()
  if hop.memory().in_use > 0 then
    collectgarbage()
    assert(hop.memory().in_use == 0, "a tensor is still held")
  end
end

rawset(_G, "steps", steps)
