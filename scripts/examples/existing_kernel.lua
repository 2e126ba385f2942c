-- Makes an op of the two kernels in existing/squared_norm.hip, with no edit to that file.
--
--   hopsh check --load scripts/examples/existing_kernel.lua
--   hopsh gradcheck --load scripts/examples/existing_kernel.lua
local hop = require "hop"

-- "$x" stands for the C++ type of x's elements.
local function defines(x)
  return { IO_TYPE = "$x", ACCUMULATOR = x.dtype == "float64" and "double" or "float" }
end

local forward = hop.kernel({
  file = "existing/squared_norm.hip",
  include = { "existing/include" },
  entry = "squared_norm<$x>",
  defines = defines,
  structs = { view_t = { "uint64_t stride[] = strides", "uint64_t size[] = shape" } },
  args = { "in x", "out y", "view_t<2> x_view of x" },
  launch = function(x)
    return x:size(0), 128, 4 * 8 -- the blocks, their threads, and a double for each wave
  end,
})

local backward = hop.kernel({
  file = "existing/squared_norm.hip",
  include = { "existing/include" },
  entry = "squared_norm_backward",
  defines = defines,
  args = { "in x", "in dy", "out dx", "size_t rows", "size_t columns" },
  launch = function(_, _, _, rows, columns)
    return { math.ceil(columns / 32), math.min(math.ceil(rows / 4), 65535) }, { 32, 4 }
  end,
})

local function reference(x)
  return (x * x):sum({ axis = 1 })
end

local squared_norm = hop.op({
  name = "squared_norm",
  inputs = { "x" },
  dtypes = { "float32", "float16", "bfloat16", "float64" },
  kernels = {
    {
      applicable = function(x)
        return x.ndim == 2
      end,
      forward = function(x)
        return forward(x, { x:size(0) })
      end,
      backward = function(dy, saved)
        local x = saved.inputs[1]:contiguous() -- this kernel takes no strides
        return backward(x, dy:contiguous(), x.shape, x:size(0), x:size(1))
      end,
    },
  },
  -- These two serve the CPU.
  forward = function(x)
    return reference(x:to "float64"):to(x.dtype)
  end,
  backward = function(dy, saved)
    return saved.inputs[1] * dy:unsqueeze(1) * 2
  end,
  reference = reference,
  samples = { { x = { 3, 5 } }, { x = { 6, 300 } }, { x = { 0, 4 } } },
})

print(squared_norm(hop.tensor({ { 3, 4 }, { 5, 12 } })))
return squared_norm
