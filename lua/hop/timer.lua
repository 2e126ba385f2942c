-- The loop that is compared with other libraries'. Unlike hop.bench it frees each result itself,
-- as their reference counts do, so it suits only a call whose results are new.
local core = require "hop.core"
local hop = require "hop"

local timer = {}

---@alias timer.Call fun(): any, any Returns one or two new tensors, which the timer frees.

--- Makes `count` calls back to back, and does not wait for the device. Each result lives until the
--- next one exists, so the outputs alternate between two buffers.
---@param call timer.Call
---@param count integer
function timer.run(call, count)
  local free, first, second = hop.free, nil, nil
  for left = count, 0, -1 do
    local next_first, next_second
    if left > 0 then
      next_first, next_second = call()
    end
    if first then
      free(first)
    end
    if second then
      free(second)
    end
    first, second = next_first, next_second
  end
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

return timer
