-- A header's JSON, by way of dkjson. Decoding refuses what that would let pass or take long over.
local header = require "hop.files.header"

local json = {}

-- Loaded late, so that .npy works without it.
local function library()
  local found, dkjson = pcall(require, "dkjson")
  if not found then
    -- The lines after the first list every path that was searched.
    local reason = tostring(dkjson):match "(.-):?\n" or tostring(dkjson)
    header.refuse(".safetensors needs the Lua module dkjson: %s", reason)
  end
  return dkjson
end

-- Far above any rank, so that a shape of too many lengths is still refused as such.
local MAX_LIST = 1024
-- The format itself needs 3.
local MAX_DEPTH, TOO_DEEP = 100, "it is nested too deeply"

-- A list or an object has its depth under this key, if that is over 1.
local DEPTH = {}

local function note_depth(parent, child)
  local depth = type(child) == "table" and (rawget(child, DEPTH) or 1) + 1 or 1
  if depth > MAX_DEPTH then
    error(TOO_DEEP, 0)
  elseif depth > (rawget(parent, DEPTH) or 1) then
    rawset(parent, DEPTH, depth)
  end
end

local NULL = true -- no field that hop reads may be null, or a boolean

local LIST = {
  __newindex = function(list, position, value)
    if type(position) ~= "number" then
      error("a list has a key", 0)
    elseif position > MAX_LIST then
      header.refuse("a list has more than %d items", MAX_LIST)
    end
    note_depth(list, value)
    rawset(list, position, value)
  end,
}

-- An object stays empty but for these keys, so that every assignment is seen, a repeated one too.
local MEMBERS = {}
local OBJECT = {
  __newindex = function(object, key, value)
    local members = rawget(object, MEMBERS) or {}
    if type(key) ~= "string" then
      error("an object has a value with no name", 0)
    elseif members[key] ~= nil then
      header.refuse("the key %s appears twice", header.quote(key))
    end
    note_depth(object, value)
    members[key] = value
    rawset(object, MEMBERS, members)
  end,
}

---@param value any
---@return table<string, any>? members nil unless the value is a decoded object
function json.members(value)
  return getmetatable(value) == OBJECT and (rawget(value, MEMBERS) or {}) or nil
end

---@param value any
---@return boolean
function json.is_list(value)
  return getmetatable(value) == LIST
end

---@param text string
---@return any
function json.decode(text)
  local dkjson = library()
  local ok, value, stop, problem = pcall(dkjson.decode, text, 1, NULL, OBJECT, LIST)
  if not ok then
    problem = tostring(value):find "stack overflow" and TOO_DEEP or value
  elseif not problem and text:find("%S", stop) then
    problem = "more follows its end"
  end
  if problem then
    header.refuse("the header's JSON is malformed: %s", problem)
  end
  return value
end

---@param value table
---@return string
function json.encode(value)
  return library().encode(value)
end

return json
