-- Common values of a record's `bytes`: the least that the forward and the backward must move.
local bytes = require("hop.op").bytes

local traffic = {}

---The forward reads x and writes y. The backward reads dy and writes dx.
---@param saved hop.Saved
---@return number forward, number backward
function traffic.one_pass(saved)
  local both = bytes(saved.inputs[1]) + bytes(saved.output)
  return both, both
end

---As `one_pass`, but the backward also reads a tensor of the size of x.
---@param saved hop.Saved
---@return number forward, number backward
function traffic.rereads_x(saved)
  local x, y = bytes(saved.inputs[1]), bytes(saved.output)
  return x + y, 2 * x + y
end

---The forward reads indices, and only those elements of x that they name.
---@param saved hop.Saved
---@return number forward, number backward
function traffic.gathers(saved)
  local x, indices, y = bytes(saved.inputs[1]), bytes(saved.inputs[2]), bytes(saved.output)
  return math.min(x, y) + indices + y, y + indices + x
end

return traffic
