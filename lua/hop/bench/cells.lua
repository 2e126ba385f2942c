-- The text of one cell of a case table, to and from a Lua value.
local describe = require("hop.values").describe

local cells = {}

local BOOLEANS = { ["true"] = true, ["false"] = false }
local SPECIAL = { inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 }

---@return any never
local function refuse(column, wanted, text)
  error(("%s must be %s, got '%s'"):format(column, wanted, text), 0)
end

---@param words string[]
---@return string word the one that `text` spells, in any letter case
function cells.one_of(words, text, column)
  for _, word in ipairs(words) do
    if text:lower() == word then
      return word
    end
  end
  return refuse(column, "one of " .. table.concat(words, ", "), text)
end

---In brackets a comma can only part two numbers. "(1)" is left alone: to an accountant it is -1.
local function words_of(text)
  if text:find "^[%[{].*[%]}]$" or text:find "^%(.*,.*%)$" then
    text = text:gsub("[][{}(),]", " ")
  end
  return text:gmatch "%S+"
end

---Commas, points and leading zeros are refused: "1,024" and "1 024" may be one number or two.
---@return integer[]
function cells.integers(text, column)
  local values = {}
  for word in words_of(text:gsub("([1-9]%d*) ?[xX] ?", "%1 ")) do
    local sign, digits = word:gsub("%.00?$", ""):match "^([-+]?)(%d+)$"
    if not digits or digits:find "^0." or #digits > 18 then
      refuse(column, "plain integers with spaces between them", text)
    end
    values[#values + 1] = tonumber(sign .. digits)
  end
  return values
end

---Whether a cell is a number whose comma cannot be parting thousands.
---@return boolean
function cells.has_decimal_comma(text)
  return text:find "^-?%d+,%d+$" ~= nil and not text:find "^-?[1-9]%d?%d?,%d%d%d$"
end

---@param decimal_comma? boolean
---@return number
function cells.number(text, column, decimal_comma)
  local plain = decimal_comma and text:gsub("^([-+]?%d+),(%d)", "%1.%2") or text
  local is_decimal = plain:find "^[-+]?[%d.]+[eE]?[-+]?%d*$" and not plain:find "^[-+]?0%d"
  return SPECIAL[text:lower()]
    or is_decimal and tonumber(plain)
    or refuse(column, "a plain number, such as 1234.5", text)
end

local function grouped(values, size, text, column)
  if #values % size ~= 0 then
    local amounts = size == 2 and "two" or size
    error(("%s needs %s amounts for each axis, got '%s'"):format(column, amounts, text), 0)
  end
  local groups = {}
  for i, value in ipairs(values) do
    local group = math.ceil(i / size)
    groups[group] = groups[group] or {}
    table.insert(groups[group], value)
  end
  return groups
end

---Reads the value of an option or a constant.
---@param examples any[] values that it is known to take, whose types settle what the text means
---@param decimal_comma? boolean
---@return any
function cells.value(text, column, examples, decimal_comma)
  local takes, lower = {}, text:lower()
  for _, example in ipairs(examples) do
    if type(example) == "string" and example:lower() == lower then
      return example
    elseif type(example) == "table" and type(example[1]) == "table" then
      takes.group = #example[1]
    end
    takes[type(example)] = true
  end
  if BOOLEANS[lower] ~= nil then
    return BOOLEANS[lower]
  elseif takes.boolean and not (takes.number or takes.table or takes.string) then
    return cells.one_of({ "true", "false", "1", "0" }, text, column) == "1"
  elseif not (takes.number or takes.table) and (takes.string or text:find "^[^-+%d.[{(]") then
    return text
  elseif not takes.table and (takes.number or not text:find "[ [{(]") then
    return cells.number(text, column, decimal_comma)
  end
  local values = {}
  for word in words_of(text) do
    values[#values + 1] = cells.number(word, column)
  end
  if takes.group then
    return grouped(values, takes.group, text, column)
  end
  return #values == 1 and takes.number and values[1] or values
end

local function format(value)
  if type(value) == "table" then
    local words = {}
    for i, item in ipairs(value) do
      words[i] = format(item)
    end
    return table.concat(words, " ")
  elseif type(value) ~= "number" then
    return type(value) == "string" and value or describe(value)
  elseif value ~= value then
    return "nan"
  end
  local short = ("%.15g"):format(value)
  return tonumber(short) == value and short or ("%.17g"):format(value)
end

---Text that reads back as `value`. A spreadsheet would take a bare "-1 1" for a formula.
---@return string
function cells.format(value)
  local text = format(value)
  return type(value) == "table" and (text == "" or text:find "^%-.* ") and "[" .. text .. "]"
    or text
end

return cells
