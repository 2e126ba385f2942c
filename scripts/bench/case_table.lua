-- Reads a table of benchmark cases. README.md describes the columns.
local csv = require "bench.csv"

local case_table = {}

---@class bench.Case
---@field row integer Its place in the table, from 0.
---@field op string
---@field direction "fwd"|"bwd"
---@field dtype string
---@field shape integer[]
---@field layout string
---@field axes integer[]?
---@field batch_dims integer
---@field indices_shape integer[]?
---@field distribution string
---@field pads integer[][]?
---@field k integer[]?

-- stylua: ignore
case_table.OPS = {
  "trace", "matrix_diag", "matrix_set_diag", "matrix_diag_part", "gather", "pad", "amax", "amin",
}

case_table.DTYPES = { "float16", "bfloat16", "float32", "float64" }

local REQUIRED = { "op", "direction", "dtype", "shape" }
local NO_BREAK_SPACE, BYTE_ORDER_MARK = "\u{A0}", "\u{FEFF}"

local function refuse(format, ...)
  error(format:format(...), 0)
end

local function one_of(words)
  return function(text, column)
    for _, word in ipairs(words) do
      if text:lower() == word then
        return word
      end
    end
    refuse("%s must be one of %s, got '%s'", column, table.concat(words, ", "), text)
  end
end

-- Commas, points and leading zeros are refused: "1,024" and "1 024" may be one number or two.
local function integers(text, column)
  local values = {}
  for word in text:gmatch "%S+" do
    local digits = word:match "^[-+]?(%d+)$" or word:match "^[-+]?(%d+)%.00?$"
    local value = digits and not digits:find "^0." and math.tointeger(tonumber(word))
    if not value then
      refuse("%s must be plain integers with spaces between them, got '%s'", column, text)
    end
    values[#values + 1] = value
  end
  return values
end

local function integer(text, column)
  local values = integers(text, column)
  if #values ~= 1 then
    refuse("%s must be one integer, got '%s'", column, text)
  end
  return values[1]
end

local function integer_pairs(text, column)
  local values, couples = integers(text, column), {}
  if #values % 2 == 1 then
    refuse("%s needs two amounts for each axis, got '%s'", column, text)
  end
  for i = 1, #values, 2 do
    couples[#couples + 1] = { values[i], values[i + 1] }
  end
  return couples
end

local COLUMNS = {
  op = one_of(case_table.OPS),
  direction = one_of({ "fwd", "bwd" }),
  dtype = one_of(case_table.DTYPES),
  shape = integers,
  layout = one_of({ "contiguous", "transposed", "misaligned", "stepped", "flipped" }),
  axes = integers,
  batch_dims = integer,
  indices_shape = integers,
  distribution = one_of({ "uniform", "zipf", "equal" }),
  pads = integer_pairs,
  k = integers,
}

local ALSO_REQUIRED = { gather = "indices_shape", pad = "pads" }

local function trim(text)
  return text:match "^%s*(.-)%s*$"
end

--- The column names, if `row` is a header.
---@param row bench.Row
---@return string[]?
local function as_header(row)
  local names, seen = {}, {}
  for i, cell in ipairs(row) do
    names[i] = trim(cell):lower():gsub("[ -]", "_")
    seen[names[i]] = true
  end
  for _, column in ipairs(REQUIRED) do
    if not seen[column] then
      return nil
    end
  end
  return names
end

--- The delimiter is whichever one reveals a header. Titles above the header are dropped.
---@param text string
---@return string[] header
---@return bench.Row[] rows
local function split(text)
  for delimiter in (",;\t|"):gmatch "." do
    local rows, open_quote = csv.parse(text, delimiter)
    if not rows then
      refuse("line %d: a quote is never closed", open_quote)
    end
    for i, row in ipairs(rows) do
      local header = as_header(row)
      if header then
        return header, table.move(rows, i + 1, #rows, 1, {})
      end
    end
  end
  refuse("found no header with the columns %s", table.concat(REQUIRED, ", "))
end

---@param header string[]
---@param row bench.Row
---@return bench.Case
local function to_case(header, row)
  local case = {}
  for i, cell in ipairs(row) do
    local column, text = header[i], trim(cell)
    if text ~= "" and not column then
      refuse("the row has more cells than the header, such as '%s'", text)
    elseif text ~= "" and case[column] then
      refuse("two columns are named %s", column)
    elseif text ~= "" and COLUMNS[column] then
      case[column] = COLUMNS[column](text, column)
    end
  end
  for _, column in ipairs({ ALSO_REQUIRED[case.op] or "op", table.unpack(REQUIRED) }) do
    if not case[column] then
      refuse("%s is empty", column)
    end
  end
  case.layout = case.layout or "contiguous"
  case.distribution = case.distribution or "uniform"
  case.batch_dims = case.batch_dims or 0
  return case
end

local function holds_no_case(row)
  local text = trim(table.concat(row))
  return text == "" or text:find "^#%s" or as_header(row)
end

--- Raises an error that names the line and the value if the table cannot be read.
---@param text string
---@return bench.Case[]
function case_table.parse(text)
  if text:find("\0", 1, true) then
    refuse "this is not UTF-8 text; save it as CSV UTF-8"
  end
  local header, rows =
    split(text:gsub(BYTE_ORDER_MARK, ""):gsub(NO_BREAK_SPACE, " "):gsub("\r\n?", "\n"))
  local cases = {}
  for _, row in ipairs(rows) do
    if not holds_no_case(row) then
      local ok, case = pcall(to_case, header, row)
      if not ok then
        refuse("line %d: %s", row.line, case)
      end
      case.row = #cases
      cases[#cases + 1] = case
    end
  end
  return cases
end

---@param path string
---@return bench.Case[]
function case_table.read(path)
  local file <close>, open_error = io.open(path, "rb")
  if not file then
    refuse("%s", open_error)
  end
  local text, read_error = file:read "a"
  if not text then
    refuse("%s: %s", path, read_error)
  end
  local ok, cases = pcall(case_table.parse, text)
  if not ok then
    refuse("%s: %s", path, cases)
  end
  return cases
end

return case_table
