-- What the formats that hold a table of named tensors have in common.
local core = require "hop.core"
local header = require "hop.files.header"
local values = require "hop.values"

local entries = {}

---The names of a table that is to be saved, in no order.
---@param tensors any
---@param extension string
---@return string[]
function entries.names_to_save(tensors, extension)
  if type(tensors) ~= "table" then
    header.refuse("%s holds a table of named tensors, got a tensor; write { name = t }", extension)
  end
  local names = {}
  for name, t in pairs(tensors) do
    if type(name) ~= "string" then
      header.refuse("names must be strings, got the %s %s", type(name), tostring(name))
    elseif not core.functions.is_tensor(t) then
      header.refuse("%s must be a tensor, got a %s", header.quote(name), type(t))
    elseif not values.is_live(t) then
      header.refuse("%s has been freed", header.quote(name))
    elseif not core.file_checks.is_utf8(name) then
      header.refuse("the name %s is not UTF-8", header.quote(name))
    end
    names[#names + 1] = name
  end
  return names
end

---@generic T
---@param names string[]
---@param items T[]
---@param room? table an empty one to fill
---@return table<string, T>
function entries.by_name(names, items, room)
  local named = room or {}
  for i, name in ipairs(names) do
    if named[name] then
      header.refuse("the name %s appears twice", header.quote(name))
    end
    named[name] = items[i]
  end
  return named
end

---Where the wanted names are in a file's, in rising order, so that it is read from front to back.
---@param wanted string[]
---@param names string[]
---@return integer[]
function entries.places_of(wanted, names)
  local is_wanted, places = {}, {}
  local known = entries.by_name(names, names)
  for _, name in ipairs(wanted) do
    if not known[name] then
      header.refuse("it has no entry %s; hop.inspect lists those that it has", header.quote(name))
    end
    is_wanted[name] = true
  end
  for i, name in ipairs(names) do
    places[#places + 1] = is_wanted[name] and i or nil
  end
  return places
end

---Refuses an entry that no tensor can hold.
---@param name string
---@param reason string
function entries.refuse(name, reason)
  local advice = "load the other entries with { names = { ... } }"
  header.refuse("%s: %s; %s", header.quote(name), reason, advice)
end

return entries
