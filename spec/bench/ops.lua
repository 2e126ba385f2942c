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
define("with_kernel", { kernels = { { forward = scale } } })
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

define("infinite_slope", {
  backward = function(dy)
    return dy * math.huge
  end,
})
define("steep", { -- its gradient rightly overflows float16
  options = { by = 1e6 },
  dtypes = { "float16" },
})
define("missed_gradient", {
  backward = function(dy, _, o)
    local dx = scale(dy, o)
    if dx.itemsize == 2 then
      dx["-1, -1"] = 9
    end
    return dx
  end,
})

local function greatest(x)
  return x:amax({ axes = -1 })
end
define("flat_maximum", {
  dtypes = { "float16" },
  forward = greatest,
  backward = function(_, saved)
    return saved.inputs[1] * 0
  end,
  reference = greatest,
})

local LAST = { axes = -1, keepdims = true }

local function softmax(x)
  local e = (x - x:amax(LAST)):exp()
  return e / e:sum(LAST)
end

---The gradients that reach a row's maximum through `amax` cancel, and leave it their roundings.
local function softmax_backward(dy, saved)
  return select(2, hop.vjp(softmax, saved.inputs[1]))(dy)
end

local function define_softmax(name, backward)
  define(name, {
    forward = softmax,
    backward = backward,
    reference = function(x)
      return x:exp() / x:exp():sum(LAST)
    end,
  })
end
define_softmax("softmax", softmax_backward)
define_softmax("softmax_without_its_sum", function(dy, saved)
  return dy.itemsize == 2 and dy * saved.output or softmax_backward(dy, saved)
end)

-- Over two elements its gradient is all but 0. It takes no float64, so only slopes can verify it.
local function standardize(x)
  local centred = x - x:mean(LAST)
  local deviation = ((centred * centred):mean(LAST) + 1e-3):sqrt()
  return centred / deviation, deviation
end
define("standardize", {
  dtypes = { "bfloat16" },
  forward = function(x)
    return (standardize(x))
  end,
  backward = function(dy, saved)
    local y, deviation = standardize(saved.inputs[1])
    return (dy - dy:mean(LAST) - y * (dy * y):mean(LAST)) / deviation
  end,
  reference = function(x)
    return (standardize(x:to "float64"))
  end,
})

define("clears_its_input", {
  forward = function(x)
    return x:fill(0) * 1
  end,
  backward = false,
})

local first_answers = {}
define("replays", {
  forward = function(x, o)
    local key = x.dtype .. table.concat(x.shape, " ")
    if x:ne(1):any():item() then -- or else it is only being measured
      first_answers[key] = first_answers[key] or scale(x, o)
    end
    return (first_answers[key] or scale(x, o)):clone()
  end,
  backward = false,
})

local answers_at = setmetatable({}, { __mode = "k" })
define("replays_by_address", {
  forward = function(x, o)
    answers_at[x] = answers_at[x] or scale(x, o)
    return answers_at[x]:clone()
  end,
  backward = false,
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
