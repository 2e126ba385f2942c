-- conv: each filter's weighted sums of the windows of its group of channels.
local array = require "hop.array"

local along = require("hop.ops.windows.taps").along

---For each output of one channel, a list of its taps and the elements of x that they meet, from 0.
---An element of the padding is false.
---@return (integer|false)[][][] meetings
---@return integer[] lengths of the result, after its channels
local function meetings_of(x_shape, weight_shape, o)
  local meetings, lengths = { { { 0, 0 } } }, {}
  for axis = 1, #x_shape - 2 do
    local length, size, longer = x_shape[axis + 2], weight_shape[axis + 2], {}
    local stride, padding = along(o.stride, axis), along(o.padding, axis)
    local dilation = along(o.dilation, axis)
    lengths[axis] = math.floor((length + 2 * padding - dilation * (size - 1) - 1) / stride) + 1
    assert(lengths[axis] > 0, "the filter is larger than x")
    for _, outer in ipairs(meetings) do
      for output = 0, lengths[axis] - 1 do
        local met = {}
        for tap = 0, size - 1 do
          local place = output * stride + tap * dilation - padding
          for _, pair in ipairs(outer) do
            local is_inside = place >= 0 and place < length and pair[2]
            met[#met + 1] = { pair[1] * size + tap, is_inside and pair[2] * length + place }
          end
        end
        longer[#longer + 1] = met
      end
    end
    meetings = longer
  end
  return meetings, lengths
end

---@type hop.Record
return {
  name = "conv",
  inputs = { "x", "weight", "bias" },
  optional = { bias = true },
  options = { stride = 1, padding = 0, dilation = 1, groups = 1 },
  dtypes = require("hop.dtypes").FLOATS,
  ulps = { forward = "estimated", backward = "estimated" },
  -- In the gradient of x, an infinite weight also meets the zeros around dy.
  domain = { -2 ^ 40, 2 ^ 40 },
  forward = require("hop.core").ops.conv,

  reference = function(x, weight, bias, o)
    local values, weights, shifts =
      array.read(x), array.read(weight), bias and array.read(bias) or {}
    local x_shape, weight_shape, y = x.shape, weight.shape, {}
    local filters, channels = weight_shape[1], weight_shape[2]
    assert(channels * o.groups == x_shape[2] and filters % o.groups == 0, "the groups do not fit")
    local meetings, lengths = meetings_of(x_shape, weight_shape, o)
    local pixels, taps = array.count(x_shape, 3), array.count(weight_shape, 3)
    for image = 0, x_shape[1] - 1 do
      for filter = 0, filters - 1 do
        local first = image * x_shape[2] + math.floor(filter * o.groups / filters) * channels
        for _, met in ipairs(meetings) do
          local sum = shifts[filter + 1] or 0
          for channel = 0, channels - 1 do
            local of_weight, of_x = (filter * channels + channel) * taps, (first + channel) * pixels
            for _, pair in ipairs(met) do
              local value = pair[2] and values[of_x + pair[2] + 1] or 0
              sum = sum + weights[of_weight + pair[1] + 1] * value
            end
          end
          y[#y + 1] = sum
        end
      end
    end
    return array.tensor(y, array.append({ x_shape[1], filters }, lengths))
  end,
  bytes = require("hop.ops.products.multiply").bytes,

  samples = {
    { x = { 2, 2, 4, 5 }, weight = { 3, 2, 2, 3 }, bias = { 3 }, padding = 1 },
    { x = { 1, 8, 3, 3 }, weight = { 8, 1, 2, 2 }, bias = { 8 }, groups = 8 },
    { x = { 2, 2, 9 }, weight = { 4, 1, 3 }, stride = 2, padding = 2, dilation = 2, groups = 2 },
    {
      x = { 1, 1, 3, 2, 4 },
      weight = { 1, 1, 2, 1, 2 },
      stride = { 1, 1, 3 },
      padding = { 1, 0, 0 },
    },
    { x = { 2, 17, 3 }, weight = { 5, 17, 2 }, bias = { 5 } },
    { x = { 2, 2, 4 }, weight = { 2, 2, 2 }, bias = { 2 } },
    { x = { 0, 1, 3 }, weight = { 2, 1, 2 }, bias = { 2 } },
  },
  errors = {
    { x = { 2, 3 }, weight = { 1, 3 }, message = "x must have a batch, channels and" },
    { x = { 1, 2, 5 }, weight = { 1, 2, 1, 1 }, message = "weight must have 3 dimensions" },
    { x = { 1, 4, 5 }, weight = { 1, 3, 2 }, message = "weight must have the 4 channels" },
    { x = { 1, 4, 5 }, weight = { 3, 2, 2 }, groups = 2, message = "groups must divide" },
    { x = { 1, 1, 5 }, weight = { 1, 1, 2 }, groups = 0, message = "groups must divide" },
    { x = { 1, 1, 2 }, weight = { 1, 1, 3 }, message = "a window spans 3" },
    { x = { 1, 1, 5 }, weight = { 2, 1, 3 }, bias = { 3 }, message = "bias must have shape [2]" },
  },
}
