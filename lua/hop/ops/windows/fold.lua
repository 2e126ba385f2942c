-- fold: adds each column back into its sliding window.
local columns = require "hop.ops.windows.columns"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "fold",
  inputs = { "x", "lengths", "size" },
  constants = { lengths = true, size = true },
  options = { stride = 1, padding = 0, dilation = 1 },
  dtypes = require("hop.dtypes").FLOATS,
  rounds = { forward = true },
  depth = "light",

  forward = require("hop.core").ops.fold,
  reference = columns.fold,
  reference_backward = function(dy, saved, o)
    return columns.unfold(dy, saved.inputs[3], o)
  end,
  bytes = traffic.one_pass,

  samples = {
    { x = { 2, 12, 6 }, lengths = { 4, 5 }, size = { 2, 3 }, stride = { 1, 2 } },
    { x = { 1, 6, 5 }, lengths = { 9 }, size = 3, stride = 2, padding = 3, dilation = 3 },
    { x = { 2, 4, 4 }, lengths = { 5 }, size = 2 },
  },
  errors = {
    { x = { 1, 4 }, lengths = { 4 }, size = 1, message = "[batch, channels * taps, windows]" },
    { x = { 1, 4, 3 }, lengths = { 3, 3 }, size = 2, message = "[batch, channels * 4, 4]" },
    { x = { 1, 5, 4 }, lengths = { 3, 3 }, size = 2, message = "[batch, channels * 4, 4]" },
    { x = { 1, 1, 1 }, lengths = { 1, 1, 1, 1 }, size = 1, message = "one to three entries" },
  },
}
