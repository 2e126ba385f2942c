-- Makes seeded calls of every skeleton, large enough to be cut into boxes and shared by threads.
--
--   hopsh --device cpu spec/cpu/workout.lua RESULTS.safetensors CALLS [SEED]
local array = require "hop.array"
local hop = require "hop"
local placement = require "spec.gpu.placement"

local MOST_ELEMENTS = 400000
local FLOATS = { "float16", "bfloat16", "float32", "float64" }
local ALL = require("hop.dtypes").ALL

local random = math.random

local function one_of(list)
  return list[random(#list)]
end

local function shape_of(rank)
  local shape, left = {}, MOST_ELEMENTS ^ (0.4 + 0.6 * random())
  for axis = 1, rank do
    local length = math.floor(axis == rank and left or left ^ random())
    table.insert(shape, random(axis), length)
    left = left / length
  end
  return shape
end

local function laid_out(values)
  local order = {}
  for axis = 1, values.ndim do
    table.insert(order, random(4) == 1 and random(axis) or axis, axis - 1)
  end
  local layout = { order = order, step = one_of({ 1, 1, 1, -1, 2, 3 }), gap = one_of({ 0, 0, 3 }) }
  return placement.empty(values.shape, layout, values.dtype, "cpu"):copy_from(values)
end

local function data(shape, dtype)
  return laid_out((hop.randn(shape) * 8):to(dtype))
end

local function matrices()
  local x = data(shape_of(3), one_of(ALL))
  local rows, columns = x:size(1), x:size(2)
  local low = random(-math.min(rows - 1, 9), 0)
  return x, { k = { low, one_of({ low, random(low, math.min(columns - 1, 9)) }) } }
end

local function picks()
  local shape = shape_of(random(3))
  local axis = random(#shape) - 1
  local o = { axis = axis, batch_dims = random(0, math.min(axis, 1)) }
  local picked = { table.unpack(shape, 1, o.batch_dims) }
  local rows = shape[axis + 1]
  picked[#picked + 1] =
    math.ceil(rows * (MOST_ELEMENTS / array.count(shape)) ^ random() * random() ^ 3)
  picked[#picked + 1] = one_of({ 2, false, false }) or nil
  local indices = hop.randint(-rows, rows, picked, { dtype = one_of({ "int32", "int64" }) })
  return data(shape, one_of(FLOATS)), laid_out(indices), o
end

local function reduction(dtypes)
  local x, axes = data(shape_of(random(4)), one_of(dtypes)), {}
  for axis = 0, x.ndim - 1 do
    axes[#axes + 1] = random(2) == 1 and axis or nil
  end
  return x, { axes = axes }
end

local function broadcast_to(shape, dtype)
  local own = {}
  for axis, length in ipairs(shape) do
    own[axis] = one_of({ 1, length })
  end
  return data(own, dtype)
end

local CALLS = {
  function()
    return data(shape_of(random(4)), one_of(ALL)):to(one_of(ALL)):contiguous()
  end,
  function()
    local x, pads = data(shape_of(random(3)), one_of(ALL)), {}
    for axis = 1, x.ndim do
      pads[axis] = { random(0, 2), random(-1, 2) }
    end
    return x:pad(pads, { value = random(0, 1) })
  end,
  function()
    local x, o = matrices()
    local band = x:matrix_diag_part(o)
    return band, x:flip({ 0 }):matrix_set_diag(laid_out(band), o), x:trace()
  end,
  function()
    local params, indices, o = picks()
    local y = params:gather(indices, o)
    return y, hop.gather_backward(data(y.shape, y.dtype), indices, params.shape, o)
  end,
  function()
    local x, o = reduction(ALL)
    return x:sum(o), x:mean(o), x:amin(o), x:all(o), x:argmax({ axis = o.axes[1] })
  end,
  function()
    local x, o = reduction(FLOATS)
    local y, count = x:amax({ axes = o.axes, count = true })
    return y, count, hop.amax_backward(data(y.shape, y.dtype), x, y, count, o)
  end,
  function()
    local x = data(shape_of(random(3)), one_of(FLOATS))
    local y = broadcast_to(x.shape, one_of(ALL))
    return x * y, hop.where(x:lt(y), x, y), x[one_of({ "exp", "tanh", "sigmoid", "sin", "cos" })](x)
  end,
  function()
    -- No result is NaN, whose sign differs between processors.
    local x, results = data({ random(3000) }, one_of(FLOATS)), {}
    local size, fraction = x:abs() + 1, x:tanh()
    for name in ("floor round exp2 expm1 sinh cosh tan atan erf erfc gelu"):gmatch "%S+" do
      results[#results + 1] = hop[name](x)
    end
    array.append(results, { size:log2(), size:log1p(), size:rsqrt(), fraction:asin() })
    array.append(results, { fraction:acos(), x:atan2(fraction), size ^ x, x // size, x % size })
    return table.unpack(results)
  end,
  function()
    local x, o = reduction(FLOATS)
    local y = broadcast_to(x.shape, x.dtype)
    return hop.compile(function(a, b)
      local joined = hop.concat({ a:abs():log():maximum(-9), a * (b + 1) - b }, { axis = -1 })
      return joined:sum(o), (a - b / 3):argmin()
    end)(x, y)
  end,
  function()
    local x = data(shape_of(random(2, 3)), one_of(FLOATS))
    local axis = random(x.ndim) - 1
    local weight = data({ x:size(axis) }, x.dtype)
    local y, pullback = hop.vjp(function(a, w)
      return a:layer_norm(w, w, { axes = axis }):leaky_relu():softmax({ axis = axis })
    end, x, weight)
    return y, pullback(data(x.shape, x.dtype))
  end,
  function()
    local x = data(shape_of(3), one_of(FLOATS))
    local weight = data({ x:size(1) }, x.dtype)
    local classes = hop.randint(0, x:size(2), { x:size(0) * x:size(1) })
    local y, pullback = hop.vjp(function(a, w)
      return a:group_norm(1, w, w):reshape({ -1, x:size(2) }):cross_entropy(classes)
    end, x, weight)
    return y, pullback(hop.ones({}, { dtype = x.dtype }))
  end,
}

local seed, results = tonumber(arg[3]) or 0, {}
for number = 1, tonumber(arg[2]) do
  math.randomseed(seed, number)
  hop.seed(number)
  for i, result in ipairs({ CALLS[number % #CALLS + 1]() }) do
    results[("result %d of call %d"):format(i, number)] = result
  end
end
hop.save(arg[1], results)
