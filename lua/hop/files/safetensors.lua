-- .safetensors: a length, a JSON object that places each named tensor, and their data with no gaps.
local array = require "hop.array"
local core = require "hop.core"
local entries = require "hop.files.entries"
local header = require "hop.files.header"

local native = core.safetensors

local safetensors =
  { extension = ".safetensors", kind = "a .safetensors file", option = "metadata" }

local LENGTH_WIDTH, ALIGNMENT = 8, 8
-- The safetensors package reads no more.
local MAX_HEADER = 100000000
-- With more tensors than this, it is worth a collection to drop the header before they are made.
local MANY = 100000
local METADATA = "__metadata__"

---@param start string
function safetensors.recognizes(start)
  return start:sub(5, LENGTH_WIDTH) == "\0\0\0\0" and start:find("^%s*{", LENGTH_WIDTH + 1) ~= nil
end

---@param length number
local function check_header_length(length)
  if length > MAX_HEADER then
    header.refuse("the header is too large: %.0f bytes, and at most %d", length, MAX_HEADER)
  end
end

---The widest dtypes come first, which aligns every tensor for readers that map the file.
---@param tensors any
---@return string[]
local function names_in_order(tensors)
  local names, widths = entries.names_to_save(tensors, safetensors.extension), {}
  if tensors[METADATA] then
    header.refuse("the format reserves the name %s", METADATA)
  end
  for _, name in ipairs(names) do
    widths[name] = tensors[name].itemsize
  end
  table.sort(names, function(a, b)
    return widths[a] > widths[b] or (widths[a] == widths[b] and a < b)
  end)
  return names
end

local ENTRY = '%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'

---@param character string
---@return string
local function escape(character)
  return character:byte() < 32 and ("\\u%04x"):format(character:byte()) or "\\" .. character
end

---@param text string
---@return string
local function json_string(text)
  return '"' .. text:gsub('[%z\1-\31"\\]', escape) .. '"'
end

---@param metadata table
---@return string? member of the header, unless there is nothing to say
local function encode_metadata(metadata)
  local members = {}
  for key, value in pairs(metadata) do
    if type(key) ~= "string" then
      header.refuse("the keys of metadata must be strings, got the %s %s", type(key), tostring(key))
    elseif type(value) ~= "string" then
      header.refuse("the metadata %s must be a string, got a %s", header.quote(key), type(value))
    elseif not (core.file_checks.is_utf8(key) and core.file_checks.is_utf8(value)) then
      header.refuse("the metadata %s is not UTF-8", header.quote(key))
    end
    members[#members + 1] = json_string(key) .. ":" .. json_string(value)
  end
  table.sort(members)
  return members[1] and json_string(METADATA) .. ":{" .. table.concat(members, ",") .. "}"
end

---@param tensors any
---@param options hop.SaveOptions
---@return hop.Writer
function safetensors.encode(tensors, options)
  local members, ordered, offset = { encode_metadata(options.metadata or {}) }, {}, 0
  for i, name in ipairs(names_in_order(tensors)) do
    local t = tensors[name]
    local stop = offset + t:numel() * t.itemsize
    local shape = header.join(t.shape):gsub(" ", "")
    members[#members + 1] = ENTRY:format(json_string(name), native.code(t), shape, offset, stop)
    ordered[i], offset = t, stop
  end
  local text = "{" .. table.concat(members, ",") .. "}"
  text = text .. (" "):rep(-#text % ALIGNMENT)
  check_header_length(#text)
  return function(path)
    core.file_transfers.save(path, header.little_endian(#text, LENGTH_WIDTH) .. text, ordered)
  end
end

---@param file hop.Source
---@return string
local function read_header(file)
  local claimed = file:unsigned(0, LENGTH_WIDTH)
  if file.size > LENGTH_WIDTH and file:text(LENGTH_WIDTH, 1, "its header"):find "[^%s{]" then
    header.refuse "it is not a .safetensors file: its header is not a JSON object"
  end
  file:must_reach(LENGTH_WIDTH + claimed, "its header")
  check_header_length(claimed)
  local length = math.floor(claimed)
  -- One byte shows most false lengths, before megabytes of data are read as a header.
  if file:text(LENGTH_WIDTH + length - 1, 1, "its header"):find "[^%s}]" then
    header.refuse("the header's JSON does not end after the %d bytes that it claims", length)
  end
  return file:text(LENGTH_WIDTH, length, "its header")
end

---@param file hop.Source
---@param text string its header
---@param describe boolean whether to give a description in place of each layout
---@return string[] names, any[] layouts, integer[] positions, table room
local function check_header(file, text, describe)
  local start = LENGTH_WIDTH + #text
  local data_bytes, names, layouts, positions, room = native.check(text, start, file.size, describe)
  if not data_bytes then
    local message, name, other = names, layouts, positions or ""
    header.refuse(message, header.quote(name), header.quote(other))
  end
  file:must_end_at(start + data_bytes)
  return names, layouts, positions, room
end

---@param description { dtype: string, shape: integer[], lacking: boolean? }
---@return string
local function problem_of(description)
  return description.lacking and "hop has no dtype for " .. header.quote(description.dtype)
    or header.excess_rank(description.shape)
end

---@param file hop.Source
---@param options hop.LoadOptions
---@return table<string, hop.Tensor>
function safetensors.decode(file, options)
  local names, list, positions, room = check_header(file, read_header(file), false)
  if options.names then
    local places = entries.places_of(options.names, names)
    names, list, positions =
      array.take(names, places), array.take(list, places), array.take(positions, places)
    room = {}
  end
  for i, layout in ipairs(list) do
    if type(layout) == "table" then
      entries.refuse(names[i], problem_of(layout))
    end
  end
  if #names > MANY then
    collectgarbage()
  end
  -- Each tensor replaces its layout, since the collector walks a list far faster than a hash table.
  local empty = core.functions.empty({ 0 }, { device = options.device })
  for i, layout in ipairs(list) do
    list[i] = native.load(layout, file.handle, empty, positions[i])
  end
  return entries.by_name(names, list, room)
end

---@param file hop.Source
---@return hop.Contents
function safetensors.describe(file)
  local text = read_header(file)
  local names, descriptions, _, room = check_header(file, text, true)
  for _, description in ipairs(descriptions) do
    description.lacking = nil
  end
  local metadata, listed = {}, native.metadata(text)
  for i = 1, #listed, 2 do
    metadata[listed[i]] = listed[i + 1]
  end
  return { tensors = entries.by_name(names, descriptions, room), metadata = metadata }
end

return safetensors
