-- Takes every case through the launch rules at a real card's size, and runs no kernel.
local cases = require "spec.gpu.cases"
local host = require "spec.support.host"
local json = require "dkjson"

---@class RehearsedCall
---@field name string
---@field dtype string a family's case comes once in each
---@field reaches? string in the case's own dtype
---@field wide_loads? boolean
---@field launches Launch[]

---@param wave_size integer
---@return RehearsedCall[]
return function(wave_size)
  local result = host.run(table.concat({
    "env -u HOP_MOCK_LOG HOP_MOCK_SKIP_KERNELS=1",
    "HOP_MOCK_MULTIPROCESSORS=" .. 2 * cases.CARD_SCALE,
    "BUILD=" .. host.build,
    "spec/hip/run --wave " .. wave_size,
    host.hopsh,
    "spec/gpu/rehearse.lua",
  }, " "))
  assert(result.status == 0, result.stderr)
  return assert(json.decode(result.stdout))
end
