-- Times the first call of each op in a fresh process, with a cold and with a warm kernel cache.
--
--   build/hopsh scripts/bench/startup.lua
--
-- The driver's start is timed apart: it ends when a first tensor is on the device.
local core = require "hop.core"
local hop = require "hop"

local WARM_RUNS = 3

--- Copied from the host, so that no kernel runs, and no compiler loads, before the one timed.
local function ones(shape, dtype)
  return hop.ones(shape, { dtype = dtype, device = "cpu" }):to(hop.device())
end

local function matrix()
  return ones({ 64, 64 })
end

local function vector()
  return ones({ 64 })
end

local function integers()
  return ones({ 64 }, "int64")
end

local function many_slices()
  return ones({ 65536, 64 })
end

local function many_integers()
  return ones({ 65536 }, "int64")
end

local PADS, SHAPE = { { 1, 1 }, { 1, 1 } }, { 64, 64 }

-- Each op and its arguments. A function stands for the tensor that it makes.
local CALLS = {
  { "trace", matrix },
  { "trace_backward", vector, { 64, 8, 8 } },
  { "matrix_diag", vector },
  { "matrix_diag_backward", matrix, { 64 } },
  { "matrix_set_diag", matrix, vector },
  { "matrix_set_diag_backward", matrix },
  { "matrix_diag_part", matrix },
  { "matrix_diag_part_backward", vector, SHAPE },
  { "gather", matrix, integers },
  { "gather_backward", matrix, integers, SHAPE },
  {
    "gather_backward",
    many_slices,
    many_integers,
    { 50000, 64 },
    title = "gather_backward, sorted",
  },
  { "pad", matrix, PADS },
  { "pad_backward", matrix, PADS },
  { "amax", matrix, { axes = 1 } },
  { "amax_backward", vector, matrix, vector, integers, { axes = 1 } },
}

--- What the fresh process does: prints the milliseconds of the driver's start and of the call.
local function time_first_call(device, call)
  local began = core.now()
  hop.set_device(device)
  local arguments = {}
  for i = 2, #call do
    arguments[i - 1] = type(call[i]) == "function" and call[i]() or call[i]
  end
  hop.sync()
  local started = core.now()
  hop[call[1]](table.unpack(arguments))
  hop.sync()
  print((started - began) * 1e3, (core.now() - started) * 1e3)
end

local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

local function output_of(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read "a"
  assert(pipe:close(), "failed: " .. command)
  return text
end

local function in_fresh_process(number, cache)
  local interpreter = -1
  while arg[interpreter - 1] do
    interpreter = interpreter - 1
  end
  -- NVIDIA's driver has a cache of its own, which would make a cold start look warm.
  local command = ("XDG_CACHE_HOME=%s CUDA_CACHE_DISABLE=1 %s %s --call %d %s"):format(
    quote(cache),
    quote(arg[interpreter]),
    quote(arg[0]),
    number,
    hop.device()
  )
  local start_ms, call_ms = output_of(command):match "(%S+)%s+(%S+)"
  return tonumber(call_ms), tonumber(start_ms)
end

if arg[1] == "--call" then
  return time_first_call(arg[3], CALLS[tonumber(arg[2])])
elseif arg[1] then
  io.stderr:write "usage: hopsh [--device NAME] startup.lua\n"
  os.exit(2)
end

io.stdout:setvbuf "line"
print(core.describe(hop.device()))
print(("%-26s%10s%10s%14s"):format("First call, ms", "cold", "warm", "device start"))
for number, call in ipairs(CALLS) do
  local cache = output_of("mktemp -d"):match "[^\n]+"
  local cold_ms, start_ms = in_fresh_process(number, cache)
  local warm_ms = {}
  for run = 1, WARM_RUNS do
    warm_ms[run] = in_fresh_process(number, cache)
  end
  table.sort(warm_ms)
  output_of("rm -r " .. quote(cache))
  local title = call.title or call[1]
  print(("%-26s%10.2f%10.2f%14.1f"):format(title, cold_ms, warm_ms[WARM_RUNS // 2 + 1], start_ms))
end
