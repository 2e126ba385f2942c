-- The one limit on every walk through a caller's tables, well short of Lua's own stack.
local MAX_DEPTH = 200

---The depth of a table inside one at `depth`. An argument is at 1.
---@param name string the function's
---@param depth integer
---@return integer
return function(name, depth)
  if depth >= MAX_DEPTH then
    error(("%s: tables are nested too deeply: the limit is %d"):format(name, MAX_DEPTH), 0)
  end
  return depth + 1
end
