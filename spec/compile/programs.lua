-- Seeded random programs, and how far compiling may move each of their results.
local hop = require "hop"
local moves = require "spec.compile.moves"

local random = math.random
local programs = {}

local EPSILON = { float16 = 2 ^ -10, bfloat16 = 2 ^ -7, float32 = 2 ^ -23, float64 = 2 ^ -52 }
local MOST_ELEMENTS, LARGEST = 20000, 16

local function largest(t)
  return t:to("float64"):abs():amax():item()
end

local function broadcasts(a, b)
  for back = 1, math.min(a.ndim, b.ndim) do
    local m, n = a:size(-back), b:size(-back)
    if m ~= n and m ~= 1 and n ~= 1 then
      return false
    end
  end
  return true
end

-- Returns a function that makes the argument on a device. Quarters make ties.
local function draw_argument(shape, dtype)
  local seed, layout = random(1 << 30), random(6)
  return function(device)
    hop.seed(seed)
    local count = 1
    for _, length in ipairs(shape) do
      count = count * length
    end
    local t = hop.randint(-8, 9, { count + 1 }, { device = "cpu" })
    t = (EPSILON[dtype] and t / 4 or t):to(dtype):to(device)
    t = t[layout == 1 and "1:" or layout == 2 and ":0:-1" or ":-1"]
    if layout == 3 and #shape == 2 then
      return t:reshape({ shape[2], shape[1] }):transpose(0, 1)
    end
    return t:reshape(shape)
  end
end

local function tensors_of(values, tensors, device)
  local list = {}
  for i, value in ipairs(values) do
    list[i] = tensors and tensors[value.place] or value.tensor
  end
  list[#list + 1] = device
  return table.unpack(list)
end

-- Wide values come out bit for bit as they do uncompiled, until a sum has had its say. A comparison
-- of 16-bit ones does too.
local function follow(step, inputs, tensor, across_devices)
  local value = { tensor = tensor, step = step, inputs = inputs, size = largest(tensor), error = 0 }
  value.drifts = step.sums or (step.approximates and across_devices)
  local size = value.size
  for _, input in ipairs(inputs) do
    value.drifts = value.drifts or input.drifts
    value.error = value.error + (step.jumps and 0 or input.error * (step.gain or 1))
    size = math.max(size, input.size * (step.sums and step.gain or 1))
  end
  local is_narrow = tensor.itemsize == 2 and not step.jumps
  if EPSILON[tensor.dtype] and (value.drifts or value.error > 0 or is_narrow) then
    value.error = value.error + EPSILON[tensor.dtype] * (size + 1) * (is_narrow and 2 or 8)
  end
  return value
end

local function extend(values, has_gradient, across_devices)
  local function pick(like)
    while true do
      local value = values[#values + 1 - random(random(#values))]
      if not like or broadcasts(like, value.tensor) then
        return value
      end
    end
  end
  local first = pick()
  local step = moves[random(#moves)](first, pick)
  local inputs = step and (step.inputs or { first })
  if not step then
    return
  end
  local value = follow(step, inputs, step.run(tensors_of(inputs, nil, "cpu")), across_devices)
  local is_touchy = step.jumps or (step.bends and has_gradient)
  -- A gradient that passes through 16 bits has no tight bound.
  if
    not (is_touchy and value.drifts)
    and not (has_gradient and value.tensor.itemsize == 2)
    and (value.size <= LARGEST or not EPSILON[value.tensor.dtype] and value.size < 2 ^ 20)
    and value.tensor:numel() <= MOST_ELEMENTS
    and value.tensor.ndim <= 5
  then
    value.place = #values + 1
    values[value.place] = value
    for _, input in ipairs(inputs) do
      input.is_used = true
    end
  end
end

local function with_gradient(f)
  return function(arguments, device)
    local results
    local gradients = hop.grad(function(inputs)
      results = f(inputs, device)
      local total = inputs[1]:sum()
      for _, result in ipairs(results) do
        total = total + (EPSILON[result.dtype] and result:sin():sum() or 0)
      end
      return total
    end)(arguments)
    return table.move(gradients, 1, #gradients, #results + 1, results)
  end
end

---@class RandomProgram
---@field arguments fun(device: string): hop.Tensor[]
---@field run fun(arguments: hop.Tensor[], device: string): hop.Tensor[]
---@field tolerance fun(position: integer, expected: hop.Tensor): number

---@param seed integer
---@param across_devices boolean whether it will be compared with a run on another device
---@return RandomProgram
function programs.draw(seed, across_devices)
  math.randomseed(seed)
  local dtypes = { "float32", "float32", "float64", "bfloat16", "float16", "int32" }
  local dtype = dtypes[random(#dtypes)]
  local has_gradient = (dtype == "float32" or dtype == "float64") and random(2) == 1
  local lengths = { 1, 2, 3, 4, 6, 8, 12, 33, 64, 256 }
  local rows, columns = lengths[random(8)], lengths[random(2, #lengths)]
  local shapes = { { rows, columns }, { rows, columns }, { columns }, { rows, 1 } }
  shapes[2] = random(3) == 1 and { 2, rows, columns } or shapes[2]

  local makers, values, results = {}, {}, {}
  for i = 1, random(#shapes) do
    makers[i] = draw_argument(shapes[i], dtype)
    values[i] = { tensor = makers[i] "cpu", size = 8, error = 0, place = i }
  end
  local count = #values + random(3, 24)
  while #values < count do
    extend(values, has_gradient, across_devices)
  end
  for place, value in ipairs(values) do
    if place == count or random(value.is_used and 12 or 2) == 1 then
      results[#results + 1] = value
    end
  end

  local function run(arguments, device)
    local tensors = { table.unpack(arguments) }
    for place = #arguments + 1, count do
      tensors[place] = values[place].step.run(tensors_of(values[place].inputs, tensors, device))
    end
    return { tensors_of(results, tensors) }
  end
  return {
    run = has_gradient and with_gradient(run) or run,
    arguments = function(device)
      local arguments = {}
      for i, make in ipairs(makers) do
        arguments[i] = make(device)
      end
      return arguments
    end,
    tolerance = function(position, expected)
      -- A gradient may pass through float32, whatever the arguments are.
      return results[position] and results[position].error or 1e-3 * (1 + largest(expected))
    end,
  }
end

return programs
