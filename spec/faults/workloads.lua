-- What allocations.c runs in Lua. Allocations fail only inside `step(f, ...)`, which calls `f`
-- again if it raises. A workload returns its results.
local hop = require "hop"
local op = require "hop.op"

local name, step = ...
local FOLDER = os.getenv "XDG_CACHE_HOME"

local function counting(...)
  local x = hop.arange(hop.empty({ ... }):numel(), { dtype = "float32", device = "cpu" })
  return x:reshape({ ... }):to(hop.device())
end

local workloads = {}

function workloads.data()
  local x = step(hop.tensor, { { 1, 2, 3 }, { 4, 5, 6 } })
  step(function()
    x["0, ::-1"] = x["1"]
  end)
  local text = step(tostring, x)
  local rows = step(hop.totable, x:transpose(0, 1))
  return text, rows[3][1], step(hop.equal, x, x), step(hop.to, x:flip(), "cpu")
end

function workloads.random()
  return step(hop.randint, 0, 1000, { 3 }), step(hop.rand, { 3 })
end

function workloads.in_place()
  local x = counting(2, 3)
  step(hop.add, x, x, { out = x })
  step(hop.copy_from, x, x:flip())
  return x
end

local function with_tensors(value)
  if type(value) == "table" and value.values then
    return hop.tensor(value.values, { shape = value.shape, dtype = value.dtype })
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = with_tensors(item)
  end
  return copy
end

---The results of a call, and its gradients if it has any.
---@param call spec.OpCall
local function call_op(call)
  local f = hop[call.name] or require("hop." .. call.name)
  local inputs = with_tensors(call.arguments)
  local options = table.remove(inputs)
  local function forward(given)
    hop.seed(0)
    return (f(table.unpack(require("hop.values").merged(given, { [#given + 1] = options }))))
  end
  if not call.has_backward then
    return step(forward, inputs)
  end
  local y, pullback = step(hop.vjp, forward, inputs)
  return y, table.unpack((step(pullback, y)))
end

---A workload for an op, or for a family of ops.
local function on_ops(word)
  local calls, op_calls = {}, require "spec.support.op_calls"
  local spell = require("hop.check.samples").spell
  for i, op_name in ipairs(op_calls.names[word] or { word }) do
    calls[i] = op_calls.of(op_name)[1]
  end
  local square = hop.ones({ 64, 64 }, { dtype = "float64", device = "cpu" })
  square:matmul(square) -- OpenBLAS crashes if memory runs out while it loads
  return function()
    local texts = {}
    hop.set_cache_limit(0) -- so that each scratch tensor is an allocation
    for _, call in ipairs(calls) do
      for _, result in ipairs({ call_op(call) }) do
        texts[#texts + 1] = hop.is_tensor(result) and spell(result:totable()) or nil
      end
    end
    return table.concat(texts)
  end
end

-- These take scratch memory, and on a GPU a mailbox and a batch of kernels.
function workloads.long_sums()
  local x, picks = counting(3), hop.zeros({ 600 }, { dtype = "int32" })
  local most =
    step(hop.amax, x:expand({ 90000 // (hop.device() == "cpu" and 1 or 10), 3 }), { axes = 0 })
  return most, step(hop.gather_backward, x["1"]:expand({ 600 }), picks, { 1000 })["0:2"]
end

function workloads.second_derivative()
  return step(
    hop.grad(hop.grad(function(x)
      return x * x * x
    end)),
    hop.tensor(3)
  )
end

local function two_passes(x, y)
  local scaled = x * y + 1
  return (scaled - scaled:amax({ axes = 1, keepdims = true })):gather({ 1, 0 }), y:flip()
end

function workloads.compile()
  require("hop.compile").fewest_launches_for_a_graph = 1
  local compiled, x, y = hop.compile(two_passes), counting(2, 3), counting(3)
  local first = step(compiled, x, y)
  return first, step(compiled, x:clone(), y)
end

-- The arguments overlap, so it is traced twice. Each write would show if it were made twice.
function workloads.compiled_writes()
  local start, picks = counting(12), hop.zeros({ 600 }, { dtype = "int32" })
  local compiled = hop.compile(function(low, high)
    local constant = hop.tensor({ 1, 2 })
    constant["0"] = low["0"]
    high:copy_from(high + low)
    return hop.gather_backward(high["1"]:expand({ 600 }), picks, { 1000 })["0:2"] + constant
  end)
  return step(function()
    local x = start:clone()
    return compiled(x[":8"], x["4:"]) + x:sum()
  end)
end

function workloads.explain()
  local text
  rawset(_G, "print", function(printed)
    text = printed
  end)
  step(hop.explain, two_passes, counting(2, 3), counting(3))
  -- An op that is tried twice uses up a number.
  return (text:gsub("temporary%d+", "temporary"):gsub("captured%d+", "captured"))
end

function workloads.expression()
  local k = step(hop.kernel, { name = "affine", args = { "x" }, expression = "2 * x + 1" })
  return step(k, counting(3))
end

function workloads.kernel()
  local k = step(hop.kernel, {
    name = "twice",
    args = { "in x", "out y" },
    source = "y[thread_index()] = 2 * x[thread_index()];",
    launch = function()
      return 1, 32
    end,
  })
  return step(k, counting(32), { 32 })
end

-- A block of 64 threads is the fastest by this clock, and no failure may hide that.
function workloads.tuning()
  local launched
  rawset(hop, "bench", function()
    return { device_us = launched == 64 and 1 or 2 }
  end)
  local k = hop.kernel({
    name = "timed",
    args = { "out y" },
    source = "y[0] = 1;",
    params = { THREADS = { 32, 64 } },
    launch = function(_, params)
      launched = params.THREADS
      return 1, launched
    end,
  })
  return step(k, hop.empty({})), launched
end

for format, wrap in pairs({
  npy = function(x)
    return x
  end,
  safetensors = function(x)
    return { x = x }
  end,
  npz = function(x)
    return { x = x }
  end,
}) do
  workloads[format] = function()
    local path = FOLDER .. "/x." .. format
    step(hop.save, path, wrap(counting(2, 3):transpose(0, 1)))
    local loaded = step(hop.load, path)
    return loaded.x or loaded
  end
end

-- Failures would otherwise fall mostly on Lua's compiler. `first_use` is for those.
function workloads.first_use()
  local y, pullback = step(hop.vjp, hop.trace, counting(3, 3))
  return y, step(pullback, y)
end

if name ~= "first_use" then
  workloads[name] = workloads[name] or on_ops(name)
  for module in ("autograd close compile files kernel kernel.expression printing"):gmatch "%S+" do
    require("hop." .. module)
  end
  assert(op.find_builtin "trace" and require "hop.kernel.tuning")
end
collectgarbage()

local function spell_results()
  local results = { workloads[name]() }
  assert(not op.differentiating(), "a tape is still running")
  for i, result in ipairs(results) do
    results[i] = tostring(result)
  end
  return table.concat(results, "\n")
end

return function()
  local text = spell_results()
  collectgarbage()
  collectgarbage()
  assert(hop.memory().in_use == 0, "a tensor is still held")
  return text
end
