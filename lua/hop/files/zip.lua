-- A zip archive being read. libzip parses it, and this holds its claims against the file's size.
local finally = require "hop.finally"
local header = require "hop.files.header"
local native = require("hop.core").zip
local source = require "hop.files.source"

local zip = {}

-- No deflated byte stands for more.
local MAX_RATIO = 1032
-- A claim up to the greater of these is believed until the entry is read.
local TRUSTED_BYTES, TRUSTED_RATIO = 2 ^ 23, 2
-- Enough for the usual .npy header.
local HEAD_BYTES = 256

---@class hop.ZipEntry: hop.Source
---@field archive userdata
---@field index integer
---@field name string
---@field packed_size number
---@field method "stored"|"deflated"|"encrypted"|"other"
---@field head string its first bytes, as far as they have been read
local Entry = setmetatable({ noun = "entry" }, source)
Entry.__index = Entry

---@param position integer
---@param count integer
function Entry:bytes(position, count)
  if #self.head < position + count then
    local size = math.min(math.max(position + count, HEAD_BYTES), self.size)
    self.head = native.head(self.archive, self.index, size)
  end
  return self.head:sub(position + 1, position + count)
end

---@param position integer
---@param shape integer[]
---@param dtype string
---@param big_endian boolean
---@param device? string
function Entry:tensor(position, shape, dtype, big_endian, device)
  -- Only inflating shows how much there is, so a large claim is tried before it gets any memory.
  if self.size > math.max(TRUSTED_BYTES, TRUSTED_RATIO * self.packed_size) then
    native.verify(self.archive, self.index, self.size)
  end
  return native.load(position, shape, dtype, big_endian, device, self.archive, self.index)
end

---@param archive userdata
---@param index integer
---@return hop.ZipEntry
local function entry_at(archive, index)
  local entry = setmetatable({ archive = archive, index = index, head = "" }, Entry)
  local name, size, packed_size, method = native.describe(archive, index)
  if
    method == "stored" and size ~= packed_size
    or method == "deflated" and size > MAX_RATIO * packed_size
  then
    local message = "%s claims %.0f bytes, which its %.0f %s bytes cannot give"
    header.refuse(message, header.quote(name), size, packed_size, method)
  end
  entry.name, entry.size, entry.packed_size, entry.method =
    name, math.floor(size), packed_size, method
  return entry
end

---@param file hop.Source
---@param archive userdata
---@param count integer
---@return hop.ZipEntry[]
local function list_entries(file, archive, count)
  local list, total = {}, 0
  for index = 0, count - 1 do
    local entry = entry_at(archive, index)
    -- The sum also bounds entries that share their bytes.
    total = total + entry.packed_size
    if total > file.size then
      file:must_reach(total, header.quote(entry.name))
    end
    local is_folder = entry.size == 0 and entry.name:sub(-1) == "/"
    list[#list + 1] = not is_folder and entry or nil
  end
  return list
end

---Gives what `use` gives. The entries can be read only until then.
---@generic T
---@param file hop.Source
---@param use fun(entries: hop.ZipEntry[]): T
---@return T
function zip.with_entries(file, use)
  local archive, count = native.open(file.handle)
  local function close()
    native.close(archive)
  end
  return finally(close, function()
    return use(list_entries(file, archive, count))
  end)
end

return zip
