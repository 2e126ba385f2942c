-- unfold: copies each sliding window into a column.
local array = require "hop.array"
local columns = require "hop.ops.windows.columns"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "unfold",
  inputs = { "x", "size" },
  constants = { size = true },
  options = { stride = 1, padding = 0, dilation = 1 },
  rounds = { backward = true },
  depth = "light",

  forward = require("hop.core").ops.unfold,
  reference = columns.unfold,
  reference_backward = function(dy, saved, o)
    return columns.fold(dy, array.append({}, saved.inputs[1].shape, 3), saved.inputs[2], o)
  end,
  bytes = traffic.one_pass,

  samples = {
    { x = { 2, 2, 5, 6 }, size = 3, padding = 1 },
    { x = { 1, 2, 4, 6 }, size = { 2, 3 }, stride = { 2, 3 } },
    { x = { 2, 1, 14 }, size = 3, stride = 4, padding = 5, dilation = 6 },
    { x = { 1, 1, 3, 4, 5 }, size = { 1, 2, 2 }, stride = { 1, 3, 1 }, dilation = { 1, 1, 2 } },
    { x = { 2, 2, 5 }, size = 2 },
    { x = { 0, 2, 4 }, size = 2 },
  },
  errors = {
    { x = { 1, 1, 4 }, size = 3, dilation = 2, message = "a window spans 5" },
    { x = { 1, 1, 4 }, size = 3, dilation = 0, message = "dilation must be at least 1" },
  },
}
