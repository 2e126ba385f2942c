-- Makes an op of two functions of a shared library. Build that for the device first:
--
--   cc -shared -fPIC scripts/examples/existing/leaky.c -o libleaky.so
--   hipcc -x hip -shared -fPIC scripts/examples/existing/leaky.c -o libleaky_gpu.so
--   nvcc -x cu -shared -Xcompiler -fPIC scripts/examples/existing/leaky.c -o libleaky_gpu.so
--
--   hopsh check --load scripts/examples/existing_library.lua
--   hopsh gradcheck --load scripts/examples/existing_library.lua
local hop = require "hop"

-- On a GPU, hop passes its stream too.
local function bind(entry, args)
  local on_cpu = hop.kernel({ library = "./libleaky.so", entry = entry, args = args })
  args[#args + 1] = "stream"
  local on_gpu = hop.kernel({ library = "./libleaky_gpu.so", entry = entry, args = args })
  return function(x, ...)
    return (x.device == "cpu" and on_cpu or on_gpu)(x, ...)
  end
end

local forward = bind("leaky_forward", { "in float32 x", "out y", "size_t count", "float slope" })
local backward = bind(
  "leaky_backward",
  { "in float32 x", "in float32 dy", "out dx", "size_t count", "float slope" }
)

local leaky = hop.op({
  name = "leaky",
  inputs = { "x" },
  options = { slope = 0.25 },
  dtypes = { "float32" },
  forward = function(x, o)
    return forward(x:contiguous(), x.shape, x:numel(), o.slope)
  end,
  backward = function(dy, saved, o)
    local x = saved.inputs[1]
    return backward(x:contiguous(), dy:contiguous(), x.shape, x:numel(), o.slope)
  end,
  reference = function(x, o)
    return hop.where(x:gt(0), x, x * o.slope)
  end,
  samples = { { x = { 3, 5 } }, { x = { 1000 }, slope = 0.5 }, { x = { 0, 4 } } },
  errors = { { x = { 2 }, slope = -1, message = "returned the status -1" } },
})

print(leaky(hop.tensor({ -4, 3 })))
return leaky
