-- The cosine of the angle between a and b along an axis. A length counts as at least eps.
local hop = require "hop"
local need = require "hop.extra.support.need"

local NAME = "extra.cosine_similarity"

return hop.op({
  name = NAME,
  inputs = { "a", "b" },
  options = { axis = 1, eps = 1e-8 },
  compose = function(a, b, o)
    local shape = need.broadcast(NAME, "a", a, "b", b)
    local axis = need.integer(NAME, "axis", o.axis)
    local function length(t)
      return t:expand(shape)
        :norm({ axis = axis })
        :clamp({ min = need.number(NAME, "eps", o.eps, 0) })
    end
    -- The products may overflow float32 where the lengths do not.
    local first, second = length(a), length(b)
    local cosine = (a:to "float64" * b:to "float64"):sum({ axis = axis }) / first / second
    return cosine:to((first * second).dtype)
  end,
  reference = function(a, b, o)
    local function unit(t)
      local whole = t + (a + b):zeros_like()
      return whole / (whole * whole):sum({ axis = o.axis, keepdims = true }):sqrt():maximum(o.eps)
    end
    return (unit(a) * unit(b)):sum({ axis = o.axis })
  end,
  samples = {
    { a = { 3, 5 }, b = { 3, 5 } },
    { a = { 2, 3, 4 }, b = { 3, 1 }, axis = -1, eps = 0.5 },
  },
})
