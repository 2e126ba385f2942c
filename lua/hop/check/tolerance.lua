-- How far a result may lie from the reference's. A record says so itself with `rounds` and `ulps`.
-- Where it does not, the reference is asked what the rounding of a right op could do.
local dtypes = require "hop.check.dtypes"

local tolerance = {}

-- How many roundings may add up. The 16-bit floats should do their long sums in float32, which
-- leaves little to allow for; a wider float may well add thousands of terms one by one.
local ROUNDINGS = { float16 = 8, bfloat16 = 8, float32 = 512, float64 = 4096 }

---The relative error that an estimate starts from.
---@param dtype string a float
---@return number
function tolerance.slack(dtype)
  return ROUNDINGS[dtype] * 2 ^ -dtypes.FORMATS[dtype].bits
end

---What holds for one direction of an op: a copy's exact value, some units in the last place beyond
---one rounding, or an estimate.
---@param record hop.Record
---@param direction "forward"|"backward"
---@return "exact"|"estimated"|number
function tolerance.rule(record, direction)
  if direction == "backward" and not record.reference_backward then
    return "estimated"
  end
  return record.ulps and record.ulps[direction]
    or record.rounds and record.rounds[direction] and 0
    or record.user and not record.rounds and "estimated"
    or "exact"
end

---@param exact number[]
---@param dtype string
---@param ulps number
---@return fun(position: integer, error: number): boolean
function tolerance.in_ulps(exact, dtype, ulps)
  return function(i, error)
    return error < math.huge and error <= (ulps + 0.5) * dtypes.spacing(exact[i], dtype)
  end
end

---The upper quartile of the sizes that are finite and not zero, which a few poles cannot move.
---@param exact number[]
---@return number
function tolerance.typical_size(exact)
  local sizes = {}
  for i = 1, #exact, 2 * math.floor(#exact / 1024) + 1 do
    local size = math.abs(exact[i])
    sizes[#sizes + 1] = size > 0 and size < math.huge and size or nil
  end
  table.sort(sizes)
  return sizes[math.ceil(0.75 * #sizes)] or 0
end

---Moves each value by a relative amount of up to `size`. The amount depends on the value alone, so
---that ties stay ties, and on nothing else but the probe's number.
local function mover(probe, size)
  return function(value)
    local phase = value * 7919.337 * (probe + 0.618)
    return math.abs(phase) < math.huge and value * (1 + size * math.sin(phase)) or value
  end
end

local PROBES, TINY, ROUNDING_OF_FLOAT64 = 6, 2 ^ -40, 2 ^ -53

---@class hop.Probed
---@field evaluate fun(move: fun(value: number): number): number[] the result, from moved inputs
---@field dtype string the float in which the op works
---@field terms integer about the most that one of its sums could have

---For each element: how far it moves when the inputs move by the slack, plus what cancellation
---does to it. The latter shows in the second difference of a tiny move, which is all rounding.
---@param exact number[]
---@param probed hop.Probed
---@return number[]
local function probe_all(exact, probed)
  local slack, rounding = tolerance.slack(probed.dtype), 2 ^ -dtypes.FORMATS[probed.dtype].bits
  local of_a_long_sum = 4 * math.sqrt(probed.terms)
  local reach = {}
  for probe = 1, PROBES do
    local up, down = probed.evaluate(mover(probe, slack)), probed.evaluate(mover(probe, -slack))
    local above, below = probed.evaluate(mover(probe, TINY)), probed.evaluate(mover(probe, -TINY))
    for i, value in ipairs(exact) do
      local noise = math.abs(above[i] - 2 * value + below[i]) / ROUNDING_OF_FLOAT64
      local found = math.max(math.abs(up[i] - value), math.abs(down[i] - value))
        + 4 * rounding * math.max(noise - of_a_long_sum * math.abs(value), 0)
      -- At the edge of the op's domain, where NaN begins, any answer is as good as another.
      local is_edge = (up[i] ~= up[i]) ~= (value ~= value)
        or (down[i] ~= down[i]) ~= (value ~= value)
      reach[i] = math.max(reach[i] or 0, is_edge and math.huge or found < math.huge and found or 0)
    end
  end
  return reach
end

---Allows the slack, of the element and of its typical neighbour. Only for an element that needs
---more is the reference probed.
---@param exact number[]
---@param dtype string the result's
---@param probed hop.Probed
---@return fun(position: integer, error: number): boolean
function tolerance.estimated(exact, dtype, probed)
  local slack, least, typical, reach = 0, 0, tolerance.typical_size(exact), nil
  if dtypes.FORMATS[dtype] then
    slack = math.max(tolerance.slack(dtype), tolerance.slack(probed.dtype))
    least = ROUNDINGS[dtype] * dtypes.spacing(0, dtype)
  end
  return function(i, error)
    local size = math.abs(exact[i])
    local allowed = least + slack * (typical + (size < math.huge and size or 0))
    if error > allowed then
      reach = reach or probe_all(exact, probed)
      allowed = allowed + reach[i]
    end
    return error <= allowed
  end
end

return tolerance
