-- Short ways to make the tensors of hand-worked cases.
local array = require "hop.array"
local hop = require "hop"
local host = require "spec.support.host"

local tensors = {}

---1, 2, 3 and so on, in row-major order.
---@param shape integer[]
---@param dtype? string
function tensors.counting(shape, dtype)
  local values = {}
  for i = 1, array.count(shape) do
    values[i] = i
  end
  return hop.tensor(values, { shape = shape, dtype = dtype })
end

---@param dtype string
function tensors.of(dtype, data)
  return hop.tensor(data, { dtype = dtype })
end

---The shape of the given rank whose lengths are all 1.
---@param rank integer
---@return integer[]
function tensors.unit_shape(rank)
  return array.full({ rank }, 1)
end

---Makes the CPU the default device for a block of specs.
---@param setup fun(f: function) busted's, as is `teardown`
function tensors.on_cpu(setup, teardown)
  local device = hop.device()
  setup(function()
    hop.set_device "cpu"
  end)
  teardown(function()
    hop.set_device(device)
  end)
end

---Keeps a block of specs that would need many kernels off a device on which each is slow.
---@param setup fun(f: function) busted's, as is `teardown`
function tensors.on_cpu_when_quick(setup, teardown)
  if host.quick then
    tensors.on_cpu(setup, teardown)
  end
end

return tensors
