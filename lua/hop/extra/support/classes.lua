-- Lets a loss take its target of classes as Lua's numbers, as nll_loss does.
local deeper = require "hop.nesting"
local hop = require "hop"
local values = require "hop.values"

local function need_integers(name, data, depth)
  if type(data) == "table" then
    for _, item in ipairs(data) do
      need_integers(name, item, deeper(name, depth))
    end
  elseif type(data) ~= "number" or data % 1 ~= 0 then
    values.refuse(name, "target must hold integers, got %s", values.describe(data))
  end
end

---@param name string
---@param loss function
---@return function
return function(name, loss)
  return function(x, target, ...)
    if hop.is_tensor(x) and (type(target) == "table" or type(target) == "number") then
      need_integers(name, target, 0)
      target = hop.tensor(target, { dtype = "int64", device = x.device })
    end
    return loss(x, target, ...)
  end
end
