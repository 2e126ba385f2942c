-- Makes many seeded calls of every kind, and exits with 1 unless memory ends flat.
--
--   hopsh [--device NAME] scripts/soak.lua [CALLS [SEED]]
--
-- A measure has grown if all through the last quarter of the run it stays above its most in the
-- second quarter, by more than its slack. The first quarter fills caches, and compiles kernels.
local function integer(word, default, least)
  local value = math.tointeger(tonumber(word or default))
  if not value or value < least or arg[3] then
    io.stderr:write "usage: hopsh [--device NAME] soak.lua [CALLS, from 1000 up [SEED]]\n"
    os.exit(2)
  end
  return value
end

local CALLS, SEED = integer(arg[1], 1000000, 1000), integer(arg[2], 1, 0)
local SAMPLES = 20

-- Few enough that every kernel is met early.
local SHAPES = { { 3, 5 }, { 32, 32 }, { 100, 129 } }
local DTYPES = { "float32", "float16" }

local random = math.random

---@generic T
---@param list T[]
---@return T
local function any(list)
  return list[random(#list)]
end

local function softmax(x)
  local e = (x - x:amax({ axes = 1, keepdims = true })):exp()
  return e / e:sum({ axes = 1, keepdims = true })
end

local function loss(x)
  return (x:pad({ { 1, 0 }, { 0, 2 } }):gather({ 0, 2, 2 }):tanh() * 2):mean() + x:trace()
end

local gradient = hop.grad(loss)
local compiled = { hop.compile(softmax), hop.compile(gradient) }

---A call that must raise, if only at the next wait.
local function refused(f)
  return function(x)
    assert(not pcall(function()
      f(x)
      hop.sync()
    end), "a bad call was taken")
  end
end

-- Each takes a float matrix.
---@type (fun(x: hop.Tensor): any)[]
local KINDS = {
  -- Ops
  hop.trace,
  hop.exp,
  hop.amax,
  hop.matrix_diag_part,
  softmax,
  function(x)
    return x * x + 1
  end,
  function(x)
    return hop.where(x:gt(0), x, 0):argmax({ axis = 1 })
  end,
  function(x)
    return hop.matrix_set_diag(x, x:matrix_diag_part()), x["0"]:matrix_diag()
  end,
  function(x)
    return hop.concat({ x, x })
  end,
  function(x)
    return hop.neg(x, { out = x })
  end,
  -- Views, copies and reads
  function(x)
    return x:transpose(0, 1):flatten()["::-2"]:unsqueeze(0)
  end,
  function(x)
    x["0"] = x["1, ::-1"]
  end,
  function(x)
    return x:to("cpu"):to(x.device), x:at(1, 1), tostring(x["0, :3"])
  end,
  function(x)
    return hop.tensor({ { 1, 2 }, { 3, 4 } }, { dtype = x.dtype }):totable()
  end,
  function(x)
    local _ <close> = hop.empty({ random(0, 4096) }, { dtype = x.dtype })
  end,
  -- Gradients: whole, abandoned, and of a higher order
  gradient,
  function(x)
    return hop.vjp(softmax, x)
  end,
  function(x)
    return hop.grad(function(y)
      return hop.grad(hop.sum)(y * y):sum()
    end)(x)
  end,
  -- Compiled functions: kept, and new
  function(x)
    return any(compiled)(x)
  end,
  function(x)
    local new = hop.compile(gradient)
    return new(x), new(x) -- on a GPU, the second call makes a graph
  end,
  -- Errors
  refused(function(x)
    return x:gather({ 0, 1000 })
  end),
  refused(function(x)
    return x + x:flatten()
  end),
  refused(function(x)
    return x:reshape({ 7, 11 })
  end),
  refused(hop.grad(function(x)
    return x:exp():fill(0)
  end)),
  refused(hop.compile(function(x)
    return (x + 1):sum():item()
  end)),
}

---@return integer bytes
local function resident()
  local file <close> = assert(io.open "/proc/self/status")
  return 1024 * tonumber(file:read("a"):match "RssAnon:%s*(%d+)")
end

local function on_all_devices(field)
  return function()
    local bytes = hop.memory("cpu")[field]
    return hop.device() == "cpu" and bytes or bytes + hop.memory()[field]
  end
end

-- The host's measure has what malloc keeps, and on a GPU what the runtime does.
local MEASURES = {
  { name = "tensors", slack = 0, read = on_all_devices "in_use" },
  { name = "cached", slack = 1 << 20, read = on_all_devices "cached" },
  {
    name = "Lua",
    slack = 64 << 10,
    read = function()
      return collectgarbage "count" * 1024 // 1
    end,
  },
  { name = "host", slack = 1 << 20, read = resident },
}

---@param calls integer
local function work(calls)
  for _ = 1, calls do
    any(KINDS)(hop.randn(any(SHAPES), { dtype = any(DTYPES) }))
  end
  hop.sync()
  collectgarbage()
  collectgarbage() -- what finalizers have let go
end

---@param calls integer made so far
local function sample(calls)
  io.write(("%10d"):format(calls))
  for _, measure in ipairs(MEASURES) do
    measure[#measure + 1] = measure.read()
    io.write(("%12d"):format(measure[#measure]))
  end
  io.write("\n"):flush()
end

math.randomseed(SEED)
hop.seed(SEED)
print(("%d calls on %s, seed %d. Bytes:"):format(CALLS, hop.device(), SEED))
io.write(("%10s"):format "calls")
for _, measure in ipairs(MEASURES) do
  io.write(("%12s"):format(measure.name))
end
print()
for i = 1, SAMPLES do
  work(CALLS * i // SAMPLES - CALLS * (i - 1) // SAMPLES)
  sample(CALLS * i // SAMPLES)
end

local is_flat = true
for _, measure in ipairs(MEASURES) do
  local early = math.max(table.unpack(measure, SAMPLES // 4 + 1, SAMPLES // 2))
  local late = math.min(table.unpack(measure, SAMPLES * 3 // 4 + 1, SAMPLES))
  if late - early > measure.slack then
    print(("%s grew by %d bytes"):format(measure.name, late - early))
    is_flat = false
  end
end
print(is_flat and "Memory is flat." or "Memory is NOT flat.")
os.exit(is_flat)
