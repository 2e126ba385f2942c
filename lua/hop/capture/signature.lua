-- What tells a compiled function's arguments apart: nested tables, with tensors among their values.
local core = require "hop.core"
local deeper = require "hop.nesting"

local layout = core.programs.layout
local default_device = core.functions.device
local integer_type = rawget(math, "type") or type -- LuaJIT has floats alone

local signature = {}

-- A number for each value that only equals itself. An address could come back as another's.
local identities, last_identity = setmetatable({}, { __mode = "k" }), 0

---Text that differs whenever a function could tell two values apart, and that shows where it ends.
---@param value any
---@return string
local function describe(value)
  local kind = type(value)
  if kind == "number" then
    return (integer_type(value) == "integer" and "i%d;" or "f%.17g;"):format(value)
  elseif kind == "string" then
    return "s" .. #value .. ":" .. value
  elseif kind == "boolean" or kind == "nil" then
    return value and "+" or value == nil and "?" or "-"
  elseif not identities[value] then
    last_identity = last_identity + 1
    identities[value] = ("#%d;"):format(last_identity)
  end
  return identities[value]
end

---The keys of a table, in an order that does not depend on how it was filled.
---@param value table
---@return string[] names
---@return table<string, any> keys by name
local function sorted_keys(value)
  local names, keys = {}, {}
  for key in next, value do
    local name = describe(key)
    names[#names + 1], keys[name] = name, key
  end
  table.sort(names)
  return names, keys
end

---@param parts string[]
---@param tensors hop.Tensor[]
---@param seen table<any, integer> the place in `parts` of each table and tensor so far
---@param depth integer of the table that holds the value
local function add(parts, tensors, seen, value, depth)
  local place, tensor_layout = #parts + 1, layout(value)
  if seen[value] then
    parts[place] = ("=%d;"):format(seen[value])
  elseif tensor_layout then
    seen[value], parts[place], tensors[#tensors + 1] = place, tensor_layout, value
  elseif type(value) == "table" then
    seen[value], parts[place] = place, "{" .. describe(debug.getmetatable(value))
    depth = deeper("compile", depth)
    local names, keys = sorted_keys(value)
    for _, name in ipairs(names) do
      parts[#parts + 1] = name
      add(parts, tensors, seen, rawget(value, keys[name]), depth)
    end
    parts[#parts + 1] = "}"
  else
    parts[place] = describe(value)
  end
end

---No part begins with a digit, so none can be taken for the end of the device's name.
---@return string key equal for arguments that one trace serves
---@return hop.Tensor[] tensors each once
---@return table<any, integer> positions of each table and tensor, the same for equal keys
function signature.of(...)
  -- Growing these from nothing would take a good part of a small call.
  local parts, tensors = { default_device(), nil, nil, nil }, { nil, nil }
  local seen = { a = nil, b = nil }
  for i = 1, select("#", ...) do
    add(parts, tensors, seen, (select(i, ...)), 0)
  end
  return table.concat(parts), tensors, seen
end

return signature
