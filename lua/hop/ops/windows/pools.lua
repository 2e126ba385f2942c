-- The references of the maximum and the mean pools.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"
local taps = require "hop.ops.windows.taps"
local traffic = require "hop.ops.traffic"

local pools = {}

---@param windows_of hop.WindowsOf
---@param record table
---@return hop.Record
function pools.mean_record(windows_of, record)
  return taps.linear_record(function(length, axis, size, o)
    local windows = windows_of(length, axis, size, o)
    for _, window in ipairs(windows) do
      for _, tap in ipairs(window) do
        tap.weight = 1 / (o.count_include_pad and window["padded"] or #window)
      end
    end
    return windows
  end, record)
end

---Each window's winner, as a position in x.
---@return integer[] winners, integer[] shape
local function compete(x, windows_of, size, o)
  local axes, counts = taps.lay_out(x.shape, 2, windows_of, size, o)
  local values, winners = array.read(x), {}
  taps.each(x.shape, axes, function(in_y, in_x)
    local value = values[in_x]
    if not winners[in_y] or value > values[winners[in_y]] or value ~= value then
      winners[in_y] = in_x
    end
  end)
  return winners, counts
end

---@param windows_of hop.WindowsOf
---@param record table
---@return hop.Record
function pools.maximum_record(windows_of, record)
  record.inputs, record.constants = { "x", "size" }, { size = true }
  record.options.indices, record.options.winners = false, false
  record.forward = require("hop.core").ops[record.name]
  record.rounds, record.bytes = { backward = true }, traffic.one_pass
  function record.result_dtypes(dtype, _, o)
    return dtype, o.indices and "int64" or "int32"
  end
  function record.reference(x, size, o)
    local winners, shape = compete(x, windows_of, size, o)
    local values, y, indices = array.read(x), {}, {}
    for i, winner in ipairs(winners) do
      y[i], indices[i] = values[winner], (winner - 1) % array.count(x.shape, 3)
    end
    if o.indices or o.winners then
      return array.tensor(y, shape), array.tensor(indices, shape)
    end
    return array.tensor(y, shape)
  end
  function record.reference_backward(dy, saved, o)
    local x = saved.inputs[1]
    local winners = compete(x, windows_of, saved.inputs[2], o)
    return picks.summed(array.full(x.shape, 0), x.shape, winners, array.read(dy))
  end
  return record
end

return pools
