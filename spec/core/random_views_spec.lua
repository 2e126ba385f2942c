-- Copies between random views, against plain Lua.
local array = require "hop.array"
local draw = require "spec.support.draw"
local dtypes = require "hop.check.dtypes"
local properties = require "spec.support.properties"

local function unchanged(x, shape)
  return array.tensor(array.read(x), shape or x.shape)
end

local function record_of(name, forward)
  return {
    name = name,
    inputs = { "x" },
    forward = forward,
    reference = function(x, o)
      return unchanged(x, o.shape)
    end,
    result_dtypes = function(dtype, _, o)
      return o.to or dtype
    end,
  }
end

properties.hold_for_copy(
  record_of("to and copy_from", function(x, o)
    return o.out and o.out:copy_from(x) or x:to(o.to)
  end),
  function(random)
    return { x = draw.shape(random), to = draw.one_of(random, table.unpack(dtypes.ALL)) }
  end
)

properties.hold_for_copy(
  record_of("reshape", function(x, o)
    return o.out and o.out:copy_from(x:reshape(o.shape)) or x:reshape(o.shape)
  end),
  function(random)
    local x, shape = draw.shape(random), {}
    -- Neighbours merge, and then split at some other factor.
    for _, length in ipairs(x) do
      local whole = length * (random(2) == 0 and table.remove(shape) or 1)
      local factor = 1 + random(4)
      array.append(
        shape,
        whole % factor == 0 and #shape < 3 and { whole // factor, factor } or { whole }
      )
    end
    return { x = x, shape = shape }
  end
)
