-- hop.bench: the time of one call of any function, on the device's clock and on the host's.
local core = require "hop.core"
local hop = require "hop"
local values = require "hop.values"

local bench = {}

---@class hop.BenchOptions
---@field cache? "warm"|"cold"
---@field calls? integer in each round
---@field rounds? integer
---@field bytes? number that one call must move
---@field device? string whose clock is read

---@class hop.Timing
---@field device_us number
---@field wall_us number
---@field noise number the range of the middle half of the rounds, as a share of `device_us`
---@field launches integer
---@field gbps? number
---@field copy_share? number

local ROUNDS, ROUND_US, MOST_CALLS, MOST_COLD_CALLS = 7, 2000, 100, 3
local SPARE_DELAY_US = 50
-- Twice the largest cache of today's devices.
local UNCACHED_BYTES = 512 * 2 ^ 20

local function is_count(value)
  return type(value) == "number" and value >= 1 and value <= 1e9 and value % 1 == 0
end

local function is_cache(value)
  return value == "warm" or value == "cold"
end

local function is_size(value)
  return type(value) == "number" and value >= 0 and value < math.huge
end

local function is_device(value)
  return type(value) == "string" and pcall(core.describe, value)
end

local OPTIONS = {
  cache = { is_cache, '"warm" or "cold"' },
  calls = { is_count, "an integer from 1 to 10^9" },
  rounds = { is_count, "an integer from 1 to 10^9" },
  bytes = { is_size, "a number of 0 or more" },
  device = { is_device, "one of hop.devices()" },
}

local function refuse(what, value)
  values.refuse("bench", "%s %s", what, values.describe(value))
end

local function check_arguments(f, options, surplus)
  values.need_function("bench", f)
  if type(options) ~= "table" then
    refuse("options must be a table, got", options)
  elseif surplus ~= nil then
    refuse("takes at most 2 arguments, but a third is", surplus)
  end
  for name, value in pairs(options) do
    if type(name) ~= "string" then
      refuse("options must have names, got the positional entry", value)
    elseif not OPTIONS[name] then
      refuse("unknown option", name)
    elseif not OPTIONS[name][1](value) then
      refuse(("%s must be %s, got"):format(name, OPTIONS[name][2]), value)
    end
  end
end

-- LuaJIT has no young collections, and a whole one would swamp the call.
local collect = package.loaded.jit and function(_) end or collectgarbage

---Only the collector knows whether the caller still holds a result. A young collection after each
---call releases the others, in under a microsecond, so that outputs alternate between two buffers.
local function run(f, count)
  local latest
  for _ = 1, count do
    latest = f()
    collect "step"
  end
  return latest
end

local function quantile(sorted, share)
  local at = 1 + (#sorted - 1) * share
  local below, above = sorted[math.floor(at)], sorted[math.ceil(at)]
  return below + (above - below) * (at % 1)
end

---@param device string
---@param bytes number
---@return hop.Tensor
local function large_buffer(device, bytes)
  local affordable = math.min(bytes, core.device_properties(device).memory_bytes / 16)
  return hop.ones({ math.floor(affordable / 4) }, { dtype = "int32", device = device })
end

---Gives a function that fills the caches with other data. It reads, since the timed call would pay
---for writing dirty lines back, and it takes one element of each line.
local function cache_clearer(device)
  local buffer = large_buffer(device, UNCACHED_BYTES)
  local lines = buffer:slice(0, 0, buffer:numel(), device == "cpu" and 16 or 8)
  buffer:free()
  return function()
    lines:amax():free()
  end
end

---Microseconds until the host has queued the calls, and until the device has finished them.
local function on_host_clock(f, count)
  hop.sync()
  local began = core.now()
  run(f, count)
  local queued = core.now()
  hop.sync()
  return (queued - began) * 1e6, (core.now() - began) * 1e6
end

---@param f function
---@param o hop.BenchOptions
---@param device string
---@return hop.Timing
local function measure(f, o, device)
  run(f, 2) -- compiles the kernels and allocates both buffers
  local launches = core.launches()
  local _, estimate_us = on_host_clock(f, 1)
  launches = core.launches() - launches

  local clear = o.cache == "cold" and cache_clearer(device)
  local fitting = math.max(1, math.floor(math.min(ROUND_US / estimate_us, MOST_CALLS)))
  local calls = o.calls or clear and math.min(fitting, MOST_COLD_CALLS) or fitting
  local in_a_row = clear and 1 or calls

  local function time_calls()
    if clear then
      clear()
    end
    local queued_us, wall_us = on_host_clock(f, in_a_row)
    if device == "cpu" then
      return queued_us, wall_us
    elseif clear then
      clear()
    end
    -- The calls queue up behind a delay kernel, so that the GPU never waits for the host.
    core.start_timer(device, 1.5 * queued_us + SPARE_DELAY_US)
    run(f, in_a_row)
    return core.stop_timer(device), wall_us
  end

  local on_device, on_host = {}, {}
  for round = 1, o.rounds or ROUNDS do
    on_device[round], on_host[round] = 0, 0
    for _ = 1, calls / in_a_row do
      local device_us, wall_us = time_calls()
      on_device[round] = on_device[round] + device_us / calls
      on_host[round] = on_host[round] + wall_us / calls
    end
  end
  table.sort(on_device)
  table.sort(on_host)
  local median = quantile(on_device, 0.5)
  return {
    device_us = median,
    wall_us = quantile(on_host, 0.5),
    noise = median > 0 and (quantile(on_device, 0.75) - quantile(on_device, 0.25)) / median or 0,
    launches = launches,
  }
end

---@type table<string, number>
local copy_gbps = {}

---What a copy too large for the caches reads and writes, in GB/s. Measured once for each device.
---@param device string
---@return number
function bench.copy_gbps(device)
  if not copy_gbps[device] then
    local source = large_buffer(device, UNCACHED_BYTES / 2)
    local target = source:clone()
    local timing = bench.bench(function()
      target:copy_from(source)
    end, { device = device, rounds = 3 })
    copy_gbps[device] = 2 * source:numel() * source.itemsize / timing.device_us / 1e3
    source:free()
    target:free()
  end
  return copy_gbps[device]
end

---@param f function
---@param options? hop.BenchOptions
---@param surplus nil
---@return hop.Timing
function bench.bench(f, options, surplus)
  options = options == nil and {} or options --[[@as hop.BenchOptions]]
  check_arguments(f, options, surplus)
  local device = options.device or hop.device()
  local mode = collect "generational"
  local ok, timing = pcall(measure, f, options, device)
  collect "step"
  collect(mode)
  if not ok then
    error(timing, 0)
  elseif options.bytes then
    timing.gbps = options.bytes / timing.device_us / 1e3
    timing.copy_share = timing.gbps / bench.copy_gbps(device)
  end
  return timing
end

return bench
