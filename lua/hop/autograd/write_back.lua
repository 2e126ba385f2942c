-- A function that is differentiated gets copies of the tables that hold its variables. What it
-- assigns to a copy must reach the table itself.
local set_field = require "hop.autograd.set_field"
local values = require "hop.values"

local same = values.same

---@param caller string
---@param copies table[]
---@param original_of table<any, any> for each of them, and for each variable's handle
---@return fun() write_back to call once the function has returned
return function(caller, copies, original_of)
  local snapshots, metatables = {}, {}
  for i, copy in ipairs(copies) do
    snapshots[i], metatables[i] = {}, getmetatable(copy)
    for key, value in next, copy do
      snapshots[i][key] = value
    end
  end

  local function assign(original, key, old, new)
    local now = rawget(original, key)
    local is_computed = now == nil and old ~= nil and getmetatable(original) ~= nil -- by __pairs
    if not same(original_of[old] or old, is_computed and original[key] or now) then
      local message = "f assigned to the field %s of an argument's table by two routes, and "
        .. "one assignment would be lost; reach that table in one way only"
      values.refuse(caller, message, values.describe(key))
    elseif is_computed then
      set_field(original, key, original_of[new] or new)
    else
      rawset(original, key, original_of[new] or new)
    end
  end

  return function()
    for i, copy in ipairs(copies) do
      local original, snapshot = original_of[copy], snapshots[i]
      for key, old in next, snapshot do
        if not same(old, rawget(copy, key)) then
          assign(original, key, old, rawget(copy, key))
        end
      end
      for key, new in next, copy do
        if snapshot[key] == nil then
          assign(original, original_of[key] or key, nil, new)
        end
      end
      if not rawequal(getmetatable(copy), metatables[i]) then
        setmetatable(original, getmetatable(copy))
      end
    end
  end
end
