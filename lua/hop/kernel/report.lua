-- Reads what a kernel takes from its binary. Both vendors' binaries are 64-bit ELF files.

---@class hop.KernelReport
---@field name string
---@field target string
---@field binary string
---@field registers? integer of each thread
---@field spill_bytes? integer what each thread keeps in memory, for want of registers
---@field shared_bytes? integer of each block

-- Offsets count from 0, as in the file.
local function little_endian(bytes, offset, size)
  local value = 0
  for at = offset + size, offset + 1, -1 do
    value = value * 256 + bytes:byte(at)
  end
  return value
end

---@return table<string, { offset: integer, size: integer }>
local function sections_of(elf)
  local function field(section, offset, size)
    return little_endian(elf, little_endian(elf, 0x28, 8) + section * 64 + offset, size)
  end
  local names, sections = field(little_endian(elf, 0x3e, 2), 0x18, 8), {}
  for section = 0, little_endian(elf, 0x3c, 2) - 1 do
    local start = names + field(section, 0, 4) + 1
    local name = elf:sub(start, elf:find("\0", start, true) - 1)
    sections[name] = { offset = field(section, 0x18, 8), size = field(section, 0x20, 8) }
  end
  return sections
end

-- .nv.info lists attributes: a format, a code, and 16 bits, which in format 4 count further bytes.
-- Those wanted here hold a symbol's number and a value.
local REGISTER_COUNT, STACK_SIZE = 0x2f, 0x12

local function read_nvidia(elf, report)
  local sections, found = sections_of(elf), {}
  local info = sections[".nv.info"]
  local at = info.offset
  while at < info.offset + info.size do
    local format, code = elf:byte(at + 1, at + 2)
    local size = format == 4 and little_endian(elf, at + 2, 2) or 0
    if size == 8 then
      found[code] = math.max(found[code] or 0, little_endian(elf, at + 8, 4))
    end
    at = at + 4 + size
  end
  report.registers, report.spill_bytes = found[REGISTER_COUNT], found[STACK_SIZE]
  local shared = sections[".nv.shared.hop_user_" .. report.name]
  report.shared_bytes = shared and shared.size or 0
end

-- The note is MessagePack: an integer is one byte, or a tag from 0xcc on and its big-endian bytes.
local function read_amd(elf, report)
  local note = sections_of(elf)[".note"]
  local function integer_after(key)
    local at = select(2, elf:find(key, note.offset, true)) + 1
    local tag = elf:byte(at)
    if tag < 0x80 then
      return tag
    end
    local digits = elf:sub(at + 1, at + 2 ^ (tag - 0xcc))
    return little_endian(digits:reverse(), 0, #digits)
  end
  report.registers = integer_after ".vgpr_count"
  report.spill_bytes = integer_after ".private_segment_fixed_size"
  report.shared_bytes = integer_after ".group_segment_fixed_size"
end

local Report = {}

function Report:__tostring()
  local title = ("%s for %s"):format(self.name, self.target)
  local figures = ": %d registers, %d bytes spilled, %d bytes shared"
  return title
    .. (
      self.registers and figures:format(self.registers, self.spill_bytes, self.shared_bytes) or ""
    )
end

---@param name string
---@param target string
---@param binary string
---@return hop.KernelReport
return function(name, target, binary)
  local report = setmetatable({ name = name, target = target, binary = binary }, Report)
  if binary:sub(1, 4) == "\127ELF" then
    (target:find "^gfx" and read_amd or read_nvidia)(binary, report)
  end
  return report
end
