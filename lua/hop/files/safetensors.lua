-- .safetensors: a length, a JSON object that places each named tensor, and their data with no gaps.
local core = require "hop.core"
local header = require "hop.files.header"
local json = require "hop.files.json"
local values = require "hop.values"

local safetensors = { extension = ".safetensors" }

local LENGTH_WIDTH, ALIGNMENT = 8, 8
-- The safetensors package reads no more.
local MAX_HEADER = 100000000
local METADATA = "__metadata__"

---@type table<string, hop.Dtype>
local DTYPES = {
  F16 = "float16",
  BF16 = "bfloat16",
  F32 = "float32",
  F64 = "float64",
  I32 = "int32",
  I64 = "int64",
  U8 = "uint8",
  BOOL = "bool",
}
local CODES = {}
for code, dtype in pairs(DTYPES) do
  CODES[dtype] = code
end

---@param start string
function safetensors.recognizes(start)
  return start:sub(5, LENGTH_WIDTH) == "\0\0\0\0" and start:find("^%s*{", LENGTH_WIDTH + 1) ~= nil
end

---@param name string
local function check_name(name)
  if not header.is_utf8(name) then
    header.refuse("the name %s is not UTF-8", header.quote(name))
  end
end

---@param length number
local function check_header_length(length)
  if length > MAX_HEADER then
    header.refuse("the header is too large: %.0f bytes, and at most %d", length, MAX_HEADER)
  end
end

---The widest dtypes come first, which aligns every tensor for readers that map the file.
---@param tensors table
---@return string[]
local function names_in_order(tensors)
  local names, widths = {}, {}
  for name, t in pairs(tensors) do
    if type(name) ~= "string" then
      header.refuse("names must be strings, got the %s %s", type(name), tostring(name))
    elseif name == METADATA then
      header.refuse("the format reserves the name %s", METADATA)
    elseif not core.functions.is_tensor(t) then
      header.refuse("%s must be a tensor, got a %s", header.quote(name), type(t))
    elseif not values.is_live(t) then
      header.refuse("%s has been freed", header.quote(name))
    end
    check_name(name)
    names[#names + 1], widths[name] = name, t.itemsize
  end
  table.sort(names, function(a, b)
    return widths[a] > widths[b] or (widths[a] == widths[b] and a < b)
  end)
  return names
end

---@param tensors any
---@return string, hop.Tensor[]
function safetensors.encode(tensors)
  if type(tensors) ~= "table" then
    header.refuse ".safetensors holds a table of named tensors, got a tensor; write { name = t }"
  end
  local names, entries, ordered, offset = names_in_order(tensors), {}, {}, 0
  local fields = { __jsonorder = { "dtype", "shape", "data_offsets" } }
  for i, name in ipairs(names) do
    local t = tensors[name]
    local stop = offset + t:numel() * t.itemsize
    local entry = { dtype = CODES[t.dtype], shape = t.shape, data_offsets = { offset, stop } }
    entries[name], ordered[i], offset = setmetatable(entry, fields), t, stop
  end
  local text = json.encode(setmetatable(entries, { __jsontype = "object", __jsonorder = names }))
  text = text .. (" "):rep(-#text % ALIGNMENT)
  check_header_length(#text)
  return header.little_endian(#text, LENGTH_WIDTH) .. text, ordered
end

---@param file hop.Source
---@return table<string, any> members, integer data_position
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
  local members = json.members(json.decode(file:text(LENGTH_WIDTH, length, "its header")))
  return members or header.refuse "the header is not a JSON object", LENGTH_WIDTH + length
end

---@param value any
---@return boolean
local function is_list_of_counts(value)
  if not json.is_list(value) then
    return false
  end
  for _, item in ipairs(value) do
    if type(item) ~= "number" or item < 0 or item % 1 ~= 0 then
      return false
    end
  end
  return true
end

---@class hop.Entry: hop.Stored
---@field name string
---@field size number

---@param name string
---@param value any
---@param data_position integer
---@return hop.Entry
local function parse_entry(name, value, data_position)
  check_name(name)
  local owner, fields = header.quote(name), json.members(value) or {}
  local shape, offsets = fields.shape, fields.data_offsets
  if type(fields.dtype) ~= "string" then
    header.refuse("%s needs a dtype", owner)
  elseif not is_list_of_counts(shape) then
    header.refuse("%s needs a shape that is a list of lengths", owner)
  elseif not is_list_of_counts(offsets) or #offsets ~= 2 then
    header.refuse("%s needs data_offsets that are a start and an end", owner)
  end
  local dtype = DTYPES[fields.dtype]
    or header.refuse("hop has no dtype for %s, that of %s", header.quote(fields.dtype), owner)
  local size, given = header.data_size(shape, dtype, owner), offsets[2] - offsets[1]
  if size ~= given then
    local message = "%s takes %.0f bytes as %s of shape [%s], but its data_offsets span %.0f"
    header.refuse(message, owner, size, dtype, header.join(shape), given)
  end
  local position = data_position + (offsets[1] + 0.0) -- a float cannot wrap around
  return { name = name, dtype = dtype, shape = shape, position = position, size = size }
end

---The tensors must tile the data, so that together they are no larger than the file.
---@param file hop.Source
---@param entries hop.Entry[] in the order of their data
---@param position number
local function check_tiling(file, entries, position)
  for i, entry in ipairs(entries) do
    local name = header.quote(entry.name)
    file:must_reach(entry.position + entry.size, name)
    if entry.position < position then
      header.refuse("%s overlaps %s", name, header.quote(entries[i - 1].name))
    elseif entry.position > position then
      header.refuse("the data has a gap of %.0f bytes before %s", entry.position - position, name)
    end
    position = position + entry.size
  end
  file:must_end_at(position)
end

---@param file hop.Source
---@param read fun(stored: hop.Stored): hop.Tensor
---@return table<string, hop.Tensor>
function safetensors.decode(file, read)
  local members, data_position = read_header(file)
  local entries = {}
  for name, value in pairs(members) do
    if name ~= METADATA then
      entries[#entries + 1] = parse_entry(name, value, data_position)
    end
  end
  table.sort(entries, function(a, b)
    return a.position < b.position or (a.position == b.position and a.size < b.size)
  end)
  check_tiling(file, entries, data_position)

  local tensors = {}
  for _, entry in ipairs(entries) do
    tensors[entry.name] = read(entry)
  end
  return tensors
end

return safetensors
