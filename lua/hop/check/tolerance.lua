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

local JUMP = 2 ^ 20 -- in roundings: anything larger is a step in the function
local TINY, FURTHER, ROUNDING_OF_FLOAT64 = 2 ^ -40, 1.618034, 2 ^ -53

---@class hop.Probed
---@field evaluate fun(move: fun(value: number): number): number[] the result, from moved inputs
---@field dtype string the float in which the op works
---@field terms integer about the most that one of its sums could have

---Widens `reach` to how far each element moves when the inputs move by the slack, plus what
---cancellation does to it. That shows as the departure of two tiny moves from a straight line,
---which is all rounding.
---@param reach number[]
---@param exact number[]
---@param probed hop.Probed
local function widen(reach, probe, exact, probed)
  local slack, rounding = tolerance.slack(probed.dtype), 2 ^ -dtypes.FORMATS[probed.dtype].bits
  local of_a_long_sum = math.sqrt(probed.terms) -- no excuse, since that should be done in float32
  local up, down = probed.evaluate(mover(probe, slack)), probed.evaluate(mover(probe, -slack))
  local near = probed.evaluate(mover(probe, TINY))
  local far = probed.evaluate(mover(probe, TINY * FURTHER))
  local noises = {}
  for i, value in ipairs(exact) do
    local noise = math.abs(far[i] - value - FURTHER * (near[i] - value)) / ROUNDING_OF_FLOAT64
    noise = noise - of_a_long_sum * math.abs(value)
    noises[i] = noise > 0 and noise < JUMP and noise or 0
  end
  local typical_noise = tolerance.typical_size(noises) -- one element's may be 0 by chance
  for i, value in ipairs(exact) do
    local moved = math.max(math.abs(up[i] - value), math.abs(down[i] - value))
    -- At the edge of the op's domain, where NaN begins, any answer is as good as another.
    local is_nan = value ~= value
    local is_edge = (up[i] ~= up[i]) ~= is_nan or (down[i] ~= down[i]) ~= is_nan
    moved = is_edge and math.huge or moved < math.huge and moved or 0
    reach[i] = math.max(reach[i] or 0, 2 * moved + 4 * rounding * (noises[i] + typical_noise))
  end
end

---Allows the slack, of the element and of its typical neighbour. Only for an element that needs
---more is the reference probed.
---@param exact number[]
---@param dtype string the result's, or the reference's if that is narrower
---@param probed hop.Probed
---@return fun(position: integer, error: number): boolean
function tolerance.estimated(exact, dtype, probed)
  local slack, least, typical, reach = 0, 0, tolerance.typical_size(exact), {}
  local probes, most_probes = 0, #exact < 256 and 24 or 6 -- few elements show little each time
  if dtypes.FORMATS[dtype] then
    slack = math.max(tolerance.slack(dtype), tolerance.slack(probed.dtype))
    least = ROUNDINGS[dtype] * dtypes.spacing(0, dtype)
  end
  return function(i, error)
    local size = math.abs(exact[i])
    local allowed = least + slack * (typical + (size < math.huge and size or 0))
    while error > allowed + (reach[i] or 0) do
      if probes == most_probes then
        return false
      end
      probes = probes + 1
      widen(reach, probes, exact, probed)
    end
    return true
  end
end

return tolerance
