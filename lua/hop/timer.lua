-- Times a function that calls hop. Internal: the benchmarks and the demo use it.
local core = require "hop.core"
local hop = require "hop"

local timer = {}

local ROUNDS = 5
local ROUND_US = 2000
local MOST_CALLS_IN_A_ROUND = 20
local SPARE_DELAY_US = 50

---@alias timer.Call fun(): any, any Returns one or two new tensors, which the timer frees.

local function free(first, second)
  if first then
    first:free()
  end
  if second then
    second:free()
  end
end

--- Makes `count` calls back to back, and does not wait for the device. Each result lives until the
--- next one exists, so the outputs alternate between two buffers.
---@param call timer.Call
---@param count integer
function timer.run(call, count)
  local first, second
  for _ = 1, count do
    local next_first, next_second = call()
    free(first, second)
    first, second = next_first, next_second
  end
  free(first, second)
end

--- Microseconds per call on the host's clock, until the device has finished.
---@param call timer.Call
---@param count integer
---@return number
function timer.wall_us(call, count)
  hop.sync()
  local began = core.now()
  timer.run(call, count)
  hop.sync()
  return (core.now() - began) * 1e6 / count
end

--- Microseconds per call on the device's clock, as the median of a few rounds. On a GPU the calls
--- queue up behind a delay kernel, so the figure has the gaps between launches but no host time.
---@param call timer.Call
---@param device string
---@return number
function timer.device_us(call, device)
  timer.run(call, 2) -- compiles the kernels and allocates both buffers
  local estimate_us = timer.wall_us(call, 1)
  local count = math.max(1, math.floor(math.min(MOST_CALLS_IN_A_ROUND, ROUND_US / estimate_us)))
  local delay_us = math.ceil(math.min(estimate_us * count, ROUND_US)) + SPARE_DELAY_US

  local rounds = {}
  for round = 1, ROUNDS do
    core.start_timer(device, delay_us)
    timer.run(call, count)
    rounds[round] = core.stop_timer(device) / count
  end
  table.sort(rounds)
  return rounds[math.ceil(ROUNDS / 2)]
end

return timer
