-- What the specs of compiled functions share.
local assert = require "luassert"
local hop = require "hop"

local support = {}

---What hop.explain prints.
---@return string
function support.explanation(f, ...)
  local print, text = _G.print, nil
  _G.print = function(printed)
    text = printed
  end
  local ok, message = pcall(hop.explain, f, ...)
  _G.print = print
  assert(ok, message)
  return text
end

---@return integer kernels
---@return integer bytes of temporaries
function support.kernels(f, ...)
  local kernels, bytes =
    support.explanation(f, ...):match "(%d+) kernels?[^\n]*, (%d+) bytes[^\n]*$"
  return tonumber(kernels), tonumber(bytes)
end

---`f` compiled, and a table whose `count` says how often it has been traced.
function support.counted(f)
  local traces = { count = 0 }
  return hop.compile(function(...)
    traces.count = traces.count + 1
    return f(...)
  end),
    traces
end

return support
