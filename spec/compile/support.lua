-- What the specs of compiled functions share.
local assert = require "luassert"
local finally = require "hop.finally"
local hop = require "hop"
local programs = require("hop.core").programs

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

---`f` compiled, and a table whose `count` says how many programs have been built for it.
function support.counted(f)
  local compiled, count = hop.compile(f), 0
  local function counting(...)
    local build = programs.build
    programs.build = function(...)
      count = count + 1
      return build(...)
    end
    return finally(function()
      programs.build = build
    end, compiled, ...)
  end
  return counting, setmetatable({}, {
    __index = function()
      return count
    end,
  })
end

return support
