-- The steps of which random programs are made.
--
-- A move is given a value of the program so far, and a function that picks further ones. It returns
-- nothing if it does not suit them, and else a step: a function `run` of the tensors of its
-- `inputs` (by default that one value) and of the device. A step may also say:
--   gain          by how much it can magnify an error in its inputs, if that is not 1
--   sums          its last bits depend on the order of a sum
--   approximates  they depend on the device
--   jumps         a last bit of an input can change the result altogether
--   bends         or the gradient
local hop = require "hop"

local random = math.random
local moves = {}

local function one_of(...)
  return (select(random(select("#", ...)), ...))
end

local function is_float(value)
  return value.tensor.dtype:find "float" ~= nil
end

local function axis_of(t)
  return random(0, t.ndim - 1)
end

local function shuffled(list)
  for i = #list, 2, -1 do
    local j = random(i)
    list[i], list[j] = list[j], list[i]
  end
  return list
end

-- A step that calls one method with fixed arguments.
local function calling(name, ...)
  local arguments = { ... }
  return {
    run = function(x)
      return x[name](x, table.unpack(arguments))
    end,
  }
end

local function with(step, traits)
  return setmetatable(traits, { __index = step })
end

local function add(weight, least_rank, move)
  for _ = 1, weight do
    moves[#moves + 1] = function(value, pick)
      return value.tensor.ndim >= least_rank and move(value, value.tensor, pick) or nil
    end
  end
end

-- ---- Element by element ----

local SMOOTH = { hop.tanh, hop.sigmoid, hop.sin, hop.cos }
for _, outer in ipairs({ hop.sqrt, hop.log, hop.exp }) do
  SMOOTH[#SMOOTH + 1] = function(x)
    return outer(outer == hop.exp and -(x * x) or x * x + 1)
  end
end

add(3, 0, function(value)
  local f = SMOOTH[random(#SMOOTH)]
  return is_float(value)
    and {
      run = function(x)
        return f(x)
      end,
      approximates = true,
    }
end)

add(2, 0, function(_, t)
  local name = one_of("add", "sub", "mul", "maximum", "div")
  local number = name == "div" and one_of(2, 3, -4) or one_of(0, 1, -0.5)
  local traits = { bends = name == "maximum", approximates = name == "div" }
  return t.dtype ~= "bool" and with(calling(name, number), traits)
end)

add(1, 0, function(_, t)
  return t.dtype ~= "bool" and with(calling(one_of("neg", "abs")), { bends = true })
end)

add(8, 0, function(value, t, pick)
  local other, name = pick(t), one_of("add", "sub", "mul", "maximum", "minimum")
  return t.dtype ~= "bool"
    and other.tensor.dtype ~= "bool"
    and {
      inputs = { value, other },
      run = function(a, b)
        return hop[name](a, b)
      end,
      gain = name == "mul" and math.max(value.size, other.size) or 1,
      bends = name:find "mum" ~= nil,
    }
end)

add(2, 0, function(value, t, pick)
  local name = one_of("eq", "lt", "ge", "logical_and")
  return {
    inputs = { value, pick(t) },
    run = function(a, b)
      return hop[name](a, b)
    end,
    jumps = true,
  }
end)

add(6, 0, function(value, t, pick)
  return t.dtype == "bool"
    and {
      inputs = { value, pick(t) },
      run = function(condition, chosen)
        return hop.where(condition, chosen, 1)
      end,
    }
end)

add(1, 0, function()
  local dtype = one_of("float16", "bfloat16", "float32", "float64", "int32", "uint8", "bool")
  return with(calling("to", dtype), { jumps = not dtype:find "float" })
end)

add(1, 0, function(_, t)
  local shape, name = t.shape, one_of("rand", "ones", "arange")
  local count, dtype = t:numel(), t.dtype:match ".*float.*" or "float32"
  return {
    inputs = {},
    run = function(device)
      local o = { dtype = dtype, device = device }
      return name == "arange" and hop.arange(count, o):reshape(shape) or hop[name](shape, o)
    end,
  }
end)

-- ---- Views and copies ----

add(2, 2, function(_, t)
  local axes = {}
  for axis = 1, t.ndim do
    axes[axis] = axis - 1
  end
  return calling("permute", shuffled(axes))
end)

add(2, 1, function(_, t)
  local axis = axis_of(t)
  local length = t:size(axis)
  local start = random(0, length // 2)
  return one_of(
    calling("flip", axis),
    calling("slice", axis, start, random(start + 1, length), one_of(1, 1, 2, 3)),
    calling("select", axis, random(0, length - 1))
  )
end)

add(2, 0, function(_, t)
  local shape, left = {}, t:numel()
  for _ = 1, random(0, 2) do
    local length = one_of(2, 3, 4, 8)
    shape[#shape + 1] = left % length == 0 and length or 1
    left = left // shape[#shape]
  end
  shape[#shape + 1] = left
  return calling("reshape", shuffled(shape))
end)

add(1, 0, function(_, t)
  local shape, axis = t.shape, random(0, t.ndim)
  table.insert(shape, axis + 1, random(2, 4))
  return {
    run = function(x)
      return x:unsqueeze(axis):expand(shape)
    end,
  }
end)

add(1, 0, function()
  return calling(one_of("clone", "contiguous"))
end)

add(3, 1, function(_, t)
  local pads = {}
  for i, length in ipairs(t.shape) do
    local least = length > 2 and -1 or 0
    pads[i] = one_of({ 0, 0 }, { random(least, 2), random(least, 2) })
  end
  return calling("pad", pads, { value = random(0, 1) })
end)

add(3, 1, function(_, t)
  local axis = axis_of(t)
  local length = t:size(axis)
  local function indices()
    return { random(-length, length - 1), random(0, length - 1), random(0, length - 1) }
  end
  return calling("gather", one_of(indices(), { indices(), indices() }, 0), { axis = axis })
end)

add(1, 1, function(value, t, pick)
  local other = pick(t)
  local axis, name = axis_of(t), one_of("concat", "stack")
  local times = one_of(1, 1, 13)
  return table.concat(other.tensor.shape, " ") == table.concat(t.shape, " ")
    and {
      inputs = { value, other },
      run = function(a, b)
        local list = {}
        for i = 1, 2 * times do
          list[i] = i % 2 == 0 and b or a
        end
        return hop[name](list, { axis = axis })
      end,
    }
end)

add(1, 2, function(value, t)
  local o = { k = { -math.min(t:size(-2) - 1, 1), math.min(t:size(-1) - 1, random(0, 2)) } }
  local function replace_band(x)
    return x:matrix_set_diag(x:flip(-1):matrix_diag_part(o), o)
  end
  return one_of(
    calling("matrix_diag_part", o),
    calling("matrix_diag", { k = random(-1, 1) }),
    with(calling "trace", { gain = t:size(-1), sums = is_float(value) }),
    { run = replace_band }
  )
end)

-- ---- Reductions ----

add(8, 1, function(value, t)
  local axes = one_of({ t.ndim - 1 }, { t.ndim - 1 }, { axis_of(t) }, { 0, t.ndim - 1 })
  axes[2] = axes[2] ~= 0 and axes[2] or nil
  local name = one_of("sum", "mean", "amax", "amin")
  local step = calling(name, { axes = axes, keepdims = random(4) > 1 })
  if name == "sum" then
    local terms = t:size(axes[1]) * (axes[2] and t:size(axes[2]) or 1)
    return with(step, { gain = terms, sums = is_float(value) })
  end
  return with(step, { sums = name == "mean", bends = name ~= "mean" })
end)

add(1, 1, function(_, t)
  local axis, keepdims = one_of(-1, axis_of(t)), random(2) == 1
  local function count_ties(x)
    return (select(2, x:amax({ axes = axis, keepdims = keepdims, count = true })))
  end
  local step = one_of(
    calling(one_of("argmax", "argmin"), { axis = axis, keepdims = keepdims }),
    calling(one_of("all", "any"), { axes = axis, keepdims = keepdims }),
    { run = count_ties }
  )
  return with(step, { jumps = true })
end)

return moves
