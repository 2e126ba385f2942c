-- Users' ops for the specs of `hopsh bench`: right ones, and wrong ones that it must not time.
local hop = require "hop"

local function scale(x, o)
  return x * o.by
end

local function define(name, changes)
  local record = {
    name = name,
    inputs = { "x" },
    options = { by = 2, note = "none", noise = 0 },
    forward = scale,
    backward = function(dy, _, o)
      return scale(dy, o)
    end,
    reference = scale,
    samples = { { x = { 0, 4 } }, { x = { 3, 5 } } },
  }
  for field, value in pairs(changes) do
    record[field] = value or nil
  end
  hop.op(record)
end

define("scale", {})
define("rescale", {})
define("bare", { reference = false })
define("missed_tail", {
  forward = function(x, o)
    local y = scale(x, o)
    y["-1, -1"] = 9
    return y
  end,
})
define("wrong_slope", {
  backward = function(dy, _, o)
    return dy * (1.1 * o.by)
  end,
})

local function log(x)
  return x:log()
end
define("wrong_log", {
  forward = function(x)
    return x:log() + 0.5
  end,
  backward = false,
  reference = log,
})

local function clamp(x)
  return x:maximum(0)
end
define("relu", {
  forward = clamp,
  backward = function(dy, saved)
    return hop.where(saved.inputs[1]:gt(0), dy, 0)
  end,
  reference = clamp,
})

local function blend(x, weights)
  return x * weights * hop.ones({ 3 }, { dtype = x.dtype, device = x.device })
end
define("blend", {
  inputs = { "x", "weights" },
  forward = blend,
  backward = false,
  reference = blend,
  samples = { { x = { 5, 3 }, weights = { 5, 1 } } },
})

local function masked(x, mask, o)
  return hop.where(mask, o.f(x), 0)
end
define("masked", {
  inputs = { "x", "mask" },
  options = { f = false },
  forward = masked,
  backward = false,
  reference = masked,
  samples = { { x = { 3, 5 }, mask = { 5, dtype = "bool" }, f = hop.tanh } },
})

local function total(x)
  return x:sum():item()
end
define("number", { forward = total, backward = false, reference = total })
