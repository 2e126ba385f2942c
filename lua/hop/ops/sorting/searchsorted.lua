-- searchsorted: where each value belongs in a sorted row.
local array = require "hop.array"
local places = require "hop.ops.sorting.places"
local result_dtypes = require "hop.ops.result_dtypes"

local WHOLE = { 0, 1, 1, 1, 4, 7, 7, 9 }
local ODD = { -math.huge, -0.0, 0, 1, math.huge, 0 / 0, 0 / 0 }
local FLOATS = { "float32", "bfloat16" }

---@type hop.Record
return {
  name = "searchsorted",
  inputs = { "sorted", "values" },
  options = { right = false },
  depth = "light",
  result_dtypes = result_dtypes.always "int64",
  forward = require("hop.core").ops.searchsorted,

  reference = function(sorted, values, o)
    local elements, length, y = array.read(sorted), sorted:size(-1), {}
    for i, value in ipairs(array.read(values)) do
      local row = sorted.ndim > 1 and math.floor((i - 1) / values:size(-1)) or 0
      y[i] = 0
      for at = row * length + 1, (row + 1) * length do
        local is_passed = places.is_less(elements[at], value)
          or (o.right and not places.is_less(value, elements[at]))
        y[i] = y[i] + (is_passed and 1 or 0)
      end
    end
    return array.tensor(y, values.shape)
  end,

  samples = {
    { sorted = { 2, 4, values = WHOLE }, values = { 2, 5, among = WHOLE } },
    { sorted = { 8, values = WHOLE }, values = { 3, 70, among = { 0, 1, 5, 10 } }, right = true },
    { sorted = { 7, values = ODD }, values = { 20, among = places.ODD }, dtypes = FLOATS },
    { sorted = { 0 }, values = {} },
  },
  errors = {
    { sorted = {}, values = { 2 }, message = "sorted needs at least 1 dimension" },
    { sorted = { 2, 3 }, values = { 3, 3 }, message = "agree with values [3, 3]" },
  },
}
