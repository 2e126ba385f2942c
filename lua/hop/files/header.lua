-- What the headers of both formats have in common.
local header = {}

local MAX_RANK, MAX_ELEMENTS = 16, 2 ^ 59

---@type table<hop.Dtype, integer>
header.ITEMSIZES =
  { float16 = 2, bfloat16 = 2, float32 = 4, float64 = 8, int32 = 4, int64 = 8, uint8 = 1, bool = 1 }

---@param message string
---@return any never
function header.refuse(message, ...)
  error(message:format(...), 0)
end

-- The lead bytes of UTF-8 with what may follow: no overlong form, surrogate or code past U+10FFFF.
local SEQUENCES = {
  "[\194-\223][\128-\191]",
  "\224[\160-\191][\128-\191]",
  "[\225-\236\238\239][\128-\191][\128-\191]",
  "\237[\128-\159][\128-\191]",
  "\240[\144-\191][\128-\191][\128-\191]",
  "[\241-\243][\128-\191][\128-\191][\128-\191]",
  "\244[\128-\143][\128-\191][\128-\191]",
}

---LuaJIT has no utf8 library.
---@param text string
---@return boolean
function header.is_utf8(text)
  for _, sequence in ipairs(SEQUENCES) do
    if not text:find "[\128-\255]" then
      break
    end
    text = text:gsub(sequence, " ")
  end
  return not text:find "[\128-\255]"
end

---Text from a file as a message shows it: short, and with nothing that a terminal would act on.
---@param text string
---@return string
function header.quote(text)
  local shown = #text > 200 and text:sub(1, 200) .. "..." or text
  shown = shown:gsub(header.is_utf8(shown) and "%c" or "[%c\128-\255]", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  return '"' .. shown .. '"'
end

---@param value integer
---@param width integer
---@return string
function header.little_endian(value, width)
  local bytes = {}
  for i = 1, width do
    bytes[i] = string.char(math.floor(value / 256 ^ (i - 1)) % 256)
  end
  return table.concat(bytes)
end

---@param lengths integer[]
---@return string
function header.join(lengths)
  local words = {}
  for i, length in ipairs(lengths) do
    words[i] = ("%d"):format(length)
  end
  return table.concat(words, ", ")
end

---The bytes of a stored tensor, if hop can make one of that shape. A float, which cannot wrap.
---@param shape number[] whole, and not negative
---@param dtype hop.Dtype
---@param owner string whose shape it is
---@return number
function header.data_size(shape, dtype, owner)
  if #shape > MAX_RANK then
    header.refuse("%s has %d dimensions, and a tensor at most %d", owner, #shape, MAX_RANK)
  end
  local count, span = 1.0, 1.0
  for _, length in ipairs(shape) do
    count, span = count * length, span * math.max(length, 1)
  end
  if span > MAX_ELEMENTS then
    header.refuse("the shape of %s overflows", owner)
  end
  return count * header.ITEMSIZES[dtype]
end

return header
