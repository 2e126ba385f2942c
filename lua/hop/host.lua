-- Fits a C host's functions and ops, which src/interpreter/functions.c gives, into the language.
local hop = require "hop"
local op = require "hop.op"
local values = require "hop.values"

local host = {}

---Differentiation cannot see into C, and would take the gradient for zero.
---@param name string
---@param f function
---@return function
function host.plain_function(name, f)
  return op.entry(function(...)
    op.refuse_differentiated(name, ...)
    return f(...)
  end)
end

---@param record hop.Record with no forward or backward
---@param forward function
---@param backward? function
---@return function
function host.op(record, forward, backward)
  ---The inputs, then the options in the order of their names, then any further value.
  local function flatten(inputs, o, ...)
    local count = #record.inputs
    local flat = { values.unpack(inputs, 1, count) }
    for _, name in ipairs(values.sorted_keys(record.options or {})) do
      count = count + 1
      flat[count] = o[name]
    end
    flat[count + 1] = ...
    return values.unpack(flat, 1, count + select("#", ...))
  end

  function record.forward(...)
    local arguments = { ... }
    return forward(flatten(arguments, arguments[#record.inputs + 1]))
  end
  if backward then
    local opaque = host.plain_function(record.name .. "'s backward", backward)
    function record.backward(dy, saved, o)
      return opaque(dy, flatten(saved.inputs, o, saved.output))
    end
  end
  return hop.op(record)
end

return host
