-- try ... finally. LuaJIT, under which this code also runs, has no to-be-closed variables.

local function finish(clean_up, returned, ...)
  clean_up()
  if not returned then
    error((...), 0)
  end
  return ...
end

---Gives what `f(...)` gives, or raises what it raises. Either way, `clean_up` is called first.
---@param clean_up fun()
---@param f function
---@return any ...
return function(clean_up, f, ...)
  return finish(clean_up, pcall(f, ...))
end
