-- trace: the sum of one diagonal of each matrix in the last two axes.
local array = require "hop.array"
local native = require("hop.core").ops
local op = require "hop.op"
local result_dtypes = require "hop.ops.result_dtypes"

---Calls `visit` with the position in x of each diagonal element, and that of its sum in y.
local function each_term(shape, offset, visit)
  local rows, cols = shape[#shape - 1], shape[#shape]
  for matrix = 0, array.count(shape, 1, #shape - 2) - 1 do
    for row = 0, rows - 1 do
      if offset >= -row and offset < cols - row then
        visit((matrix * rows + row) * cols + row + offset + 1, matrix + 1)
      end
    end
  end
end

---@type hop.Record
return {
  name = "trace",
  inputs = { "x" },
  options = { offset = 0 },
  rounds = { forward = true },
  result_dtypes = result_dtypes.float_or_int64,

  forward = native.trace,

  reference = function(x, o)
    local shape = array.append({}, x.shape, 1, #x.shape - 2)
    local terms, sums = array.read(x), array.full(shape, 0)
    each_term(x.shape, o.offset, function(term, sum)
      sums[sum] = sums[sum] + terms[term]
    end)
    return array.tensor(sums, shape)
  end,
  reference_backward = function(dy, saved, o)
    local shape = saved.inputs[1].shape
    local gradients, dx = array.read(dy), array.full(shape, 0)
    each_term(shape, o.offset, function(term, sum)
      dx[term] = gradients[sum]
    end)
    return array.tensor(dx, shape)
  end,

  bytes = function(saved, o)
    local x, y = saved.inputs[1], saved.output
    local length = math.min(x:size(-2) + math.min(o.offset, 0), x:size(-1) - math.max(o.offset, 0))
    return y:numel() * math.max(length, 0) * x.itemsize + op.bytes(y), op.bytes(y) + op.bytes(x)
  end,

  samples = {
    { x = { 1, 1 } },
    { x = { 4, 4 } },
    { x = { 3, 7 }, offset = 2 },
    { x = { 7, 3 }, offset = -5 },
    { x = { 2, 3, 4, 5 }, offset = -1 },
    { x = { 3, 4 }, offset = 4 },
    { x = { 2, 3, 4 }, offset = -2 ^ 40 },
    { x = { 9, 2, 2, among = { 0 / 0, math.huge, -math.huge, 1, 2 } } },
    { x = { 0, 4 } },
    { x = { 2, 3, 0 } },
    { x = { 0, 3, 3 } },
    { x = { 2, 1, 2, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 1, 2, 3 }, offset = 1 },
    { x = { 3, 16, 16 } },
    { x = { 31, 33 } },
    { x = { 2, 33, 34 }, offset = 1 },
    { x = { 65, 65 } },
    { x = { 257, 2, 3 } },
    { x = { 1025, 2, 2 } },
    { x = { 1027, 4 }, offset = -1022 },
    { x = { 257, 264 } },
  },
  errors = {
    { x = {}, message = "x needs at least 2 dimensions, got shape []" },
    { x = { 3 }, message = "x needs at least 2 dimensions, got shape [3]" },
    { x = { 3, 3 }, offset = 0.5, message = "offset must be an integer, got 0.5" },
  },
}
